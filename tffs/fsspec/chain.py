"""The protocol `tffs`, for callers that resolve `tffs::<scheme>://` without `startup`'s help."""

from typing import Any

from fsspec.implementations.chained import ChainedFileSystem

from tffs.fsspec import PREFIX
from tffs.fsspec.protocols import Backend, class_of


class _Redirecting(type(ChainedFileSystem)):  # type: ignore[misc]
    def __call__(
        cls,
        target_protocol: str = "file",
        target_options: dict[str, Any] | None = None,
        fo: str | None = None,
        **options: Any,
    ) -> Backend:
        backend = class_of(PREFIX + target_protocol.removeprefix(PREFIX))
        return backend(**{**options, **(target_options or {})})


class Chain(ChainedFileSystem, metaclass=_Redirecting):  # type: ignore[misc]
    """Calling this class gives the backend of the inner scheme."""

    protocol = "tffs"
