"""One class for each protocol, made on first use: `tffs+s3` is `tffs_plus_s3` in this module.

fsspec asks a class, not an instance, what a URL means, and entry points, pickle and JSON all find
a class by its name.
"""

from typing import Any

from fsspec.implementations.local import LocalFileSystem, make_path_posix
from fsspec.utils import stringify_path

from tffs import registry, uris
from tffs.fsspec import PREFIX, SPELLED_OUT, class_path, names_of
from tffs.fsspec.base import AnyPath
from tffs.fsspec.coroutines import Coroutines
from tffs.fsspec.moving import Moving


class Backend(Coroutines, Moving):
    """All the layers."""


class LocalBackend(Backend, LocalFileSystem):  # type: ignore[misc]
    """Paths are absolute, and links and modes are there, as in fsspec's local backend."""

    root_marker = "/"

    @classmethod
    def _strip_protocol(cls, path: AnyPath) -> str:
        if type(path) is str and path[:1] == "/" and path[-1] != "/":
            return path
        if isinstance(path, list):
            return super()._strip_protocol(path)
        absolute: str = make_path_posix(super()._strip_protocol(stringify_path(path)))
        return absolute.rstrip("/") or "/"

    def _open(self, path: AnyPath, mode: str = "rb", autocommit: bool = True, **kwargs: Any) -> Any:
        if "+" in mode and autocommit:  # No op writes in place.
            return LocalFileSystem._open(self, path, mode)
        return super()._open(path, mode, autocommit, **kwargs)


_classes: dict[str, type[Backend]] = {}


def class_of(protocol: str) -> type[Backend]:
    if protocol not in _classes:
        scheme = uris.canonical_scheme(protocol.removeprefix(PREFIX))
        prefix = PREFIX if protocol.startswith(PREFIX) else ""
        protocols = dict.fromkeys([protocol, *(prefix + name for name in names_of(scheme))])
        is_local = scheme == "file"
        members = {
            "__module__": __name__,
            "protocol": tuple(protocols),
            "scheme": scheme,
            "_uri_prefix": "" if is_local else f"{scheme}://",
        }
        name = class_path(protocol).partition(":")[2]
        made = type(name, (LocalBackend if is_local else Backend,), members)
        _classes.setdefault(protocol, made)  # Racing threads must all get the same class.
    return _classes[protocol]


def __getattr__(name: str) -> type[Backend]:
    if name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    for character, word in SPELLED_OUT.items():
        name = name.replace(word, character)
    return class_of(name)


def _forget_instances(scheme: str) -> None:
    """fsspec keeps instances, and these hold the plugin that was just replaced."""
    for backend in list(_classes.values()):
        if backend.scheme == scheme:
            backend.clear_instance_cache()


registry.on_register(_forget_instances)
