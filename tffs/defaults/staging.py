"""Writers that leave their target as it was unless they finish."""

import contextlib
import errno
from collections.abc import Callable
from functools import partial
from typing import Any

from tffs import uris
from tffs.defaults.declare import FullOps, default
from tffs.defaults.files import finishing
from tffs.errors import from_errno
from tffs.ops import Writer

_IN_MEMORY = 1 << 20


@default("new_writable_file")
def new_atomic_file(ops: FullOps, uri: str, **attributes: Any) -> Writer:
    """Atomic if the plugin publishes on close or has its own rename, and close to it otherwise."""
    create: Callable[[str], Writer] = partial(ops.new_writable_file, **attributes)
    if "publish_on_close" in ops.traits:
        return create(uri)
    if "rename_file" in ops.own:
        temporary = uris.temporary_sibling(uri)
        try:
            return StagedWriter(ops, create(temporary), temporary, uri)
        except OSError as error:
            error.filename = uri
            raise
    if "stat" not in ops.own:
        return create(uri)
    try:
        old = ops.stat(uri)
    except FileNotFoundError:
        return StagedWriter(ops, create(uri), uri, uri)
    if old.is_dir:
        raise from_errno(errno.EISDIR, uri)
    return SpooledWriter(partial(create, uri))


class StagedWriter(Writer):
    """Writes a new file, which is renamed to the target at close, and deleted otherwise."""

    def __init__(self, ops: FullOps, writer: Writer, new: str, target: str) -> None:
        self._ops, self._writer, self._new, self._target = ops, writer, new, target
        self._is_sealed = self._is_placed = False

    def append(self, data: memoryview) -> None:
        self._writer.append(data)

    def tell(self) -> int:
        return self._writer.tell()

    def seal(self) -> None:
        if not self._is_sealed:
            self._writer.close()
            self._is_sealed = True
            self._writer.cleanup()

    def close(self) -> None:
        try:
            self.seal()
            if self._new != self._target:
                self._ops.rename_file(self._new, self._target)
        except OSError as error:
            error.filename = self._target
            del error.filename2
            raise
        self._is_placed = True

    def cleanup(self) -> None:
        if not self._is_sealed:
            self._writer.cleanup()
        if not self._is_placed:
            with contextlib.suppress(OSError):  # The error that brought us here matters more.
                self._ops.delete_file(self._new)


class SpooledWriter(Writer):
    """Touches the target only once all of its new content is at hand.

    That also saves a file that is copied onto itself under a name that the plugin cannot resolve.
    """

    def __init__(self, create: Callable[[], Writer]) -> None:
        from tempfile import SpooledTemporaryFile  # Slow to import, and seldom needed.

        self._create, self._spool = create, SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115

    def append(self, data: memoryview) -> None:
        self._spool.write(data)

    def tell(self) -> int:
        return self._spool.tell()

    def close(self) -> None:
        self._spool.seek(0)
        with finishing(self._create()) as writer:
            while data := self._spool.read(_IN_MEMORY):
                writer.append(memoryview(data))

    def cleanup(self) -> None:
        self._spool.close()
