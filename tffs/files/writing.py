"""A file open for writing."""

import contextlib
import io
import os
import sys
import threading
from collections import UserString
from collections.abc import Buffer, Callable
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn, Self

from tffs import uris
from tffs.errors import Code, closed_file, code_of, from_status, labelled
from tffs.files import circumstances, lifetime
from tffs.ops import Writer
from tffs.table import Table

if TYPE_CHECKING:
    _Mixin = io.IOBase
else:
    _Mixin = object

_BUFFER = 64 * 1024


class RawWriter(io.RawIOBase):
    """Decides whether a plugin's writer is finished or abandoned."""

    def __init__(self, table: Table, uri: str, writer: Writer, kind: str) -> None:
        self.name, self.mode, self._writer = uri, kind + "b", writer
        self._start = self._position = _old_size(table, uri, writer) if kind == "a" else 0
        self._is_staged = "publish_on_close" in table.traits
        self._failure: tuple[Code, str] | None = None
        self._lock = threading.RLock()
        self._process = os.getpid()
        # A file that is opened amid a failure is a report of it, not its victim.
        self._leaving_at_open = circumstances.exception_leaving_with()
        self._was_dying = circumstances.is_dying()
        self.is_discarded = False
        self._is_wanted: bool | None = None  # Unknown, until a block ends or the file is dropped.
        self._entered_by: threading.Thread | None = None

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        if self.closed:
            raise closed_file(self.name)
        return self._position

    def write(self, data: Buffer) -> int:
        view = memoryview(data).cast("B")
        with self._lock:
            # The last flush of a failed file must not hide the exception that is closing it.
            if not (self.is_discarded or (self._failure and self._is_abandoned())):
                self._call(self._writer.append, view)
            self._position += len(view)
        return len(view)

    def sync(self) -> None:
        self._call(self._writer.sync)

    def close(self) -> None:
        if self._process != os.getpid():  # The upload is the parent's to finish or abort.
            return super().close()
        with self._lock:
            if self.closed:
                return
            try:
                self._finish()
            except OSError as error:
                labelled(error, self.name)
                raise
            finally:
                self._leaving_at_open = None
                super().close()
                lifetime.forget(self)
                self._writer.cleanup()

    def note_enter(self) -> None:
        # Wrappers use `with file:` as their way to close it, whatever the reason for that is.
        if self._is_abandoned():
            self._is_wanted = False
        self._entered_by = threading.current_thread()

    def note_exit(self, is_clean: bool) -> None:
        self._is_wanted = is_clean and self._is_wanted is not False

    def note_dropped(self, by: FrameType | None) -> None:
        # An unused file that an exception sweeps away must not replace the old one.
        is_swept = self._position == self._start and by and circumstances.is_unwinding(by)
        self._is_wanted = not (is_swept or self._is_dying())

    def __del__(self) -> None:
        """The buffer above closes this, once it has passed on its own bytes."""

    def _finish(self) -> None:
        if self.is_discarded:
            return self._writer.discard()
        is_finished = False
        try:
            if not self._is_abandoned():
                self._call(self._writer.close)
                is_finished = True
        finally:
            # On a disk, what was written stays, as it does with Python's own files.
            if self._is_staged and not is_finished:
                with contextlib.suppress(OSError):
                    self._writer.discard()

    def _is_abandoned(self) -> bool:
        if self._is_wanted is not None:
            return not self._is_wanted
        if circumstances.is_unattended():
            owner = self._entered_by
            is_cut_short = owner is not None and owner.daemon and owner.is_alive()
            return is_cut_short or self._is_dying()
        return circumstances.exception_leaving_with() not in (None, self._leaving_at_open)

    def _is_dying(self) -> bool:
        return not self._was_dying and circumstances.is_dying()

    def _call(self, op: Callable[..., None], *args: object) -> None:
        with self._lock:
            if self.closed:
                raise closed_file(self.name)
            if self._failure:
                raise from_status(*self._failure, self.name)
            try:
                op(*args)
            except BaseException as error:
                if op != self._writer.sync or code_of(error) is not Code.UNIMPLEMENTED:
                    cause = getattr(error, "strerror", None) or repr(error)
                    self._failure = code_of(error), f"an earlier write failed: {cause}"
                if isinstance(error, OSError):
                    labelled(error, self.name)
                raise


def _old_size(table: Table, uri: str, writer: Writer) -> int:
    try:
        return writer.tell()
    except OSError as error:
        if code_of(error) is not Code.UNIMPLEMENTED:
            raise
    with contextlib.suppress(FileNotFoundError):
        return table.get_file_size(uri)
    return 0


class _Reporting(_Mixin):
    """What binary and text files share: telling the raw writer how they come to be closed."""

    __slots__ = ()
    _raw: RawWriter | None = None

    def __enter__(self) -> Self:
        super().__enter__()
        if self._raw:
            self._raw.note_enter()
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self._raw:
            self._raw.note_exit(is_clean=kind is None)
        self.close()

    def __del__(self) -> None:
        if self._raw and not self.closed:
            try:
                self.flush()
            finally:
                self._raw.note_dropped(by=sys._getframe().f_back)
                self.close()


class WriteFile(_Reporting, io.BufferedWriter):
    raw: RawWriter

    def __init__(self, table: Table, uri: str, writer: Writer, kind: str = "w") -> None:
        try:
            super().__init__(RawWriter(table, uri, writer, kind), _BUFFER)
        except BaseException:
            writer.cleanup()
            raise
        self._raw = self.raw
        circumstances.watch_this_thread()
        lifetime.track(self, writer, table)

    @property
    def name(self) -> Any:
        """Equal to the URI, but no `str`: pandas 2 would take that for a path and write past us."""
        return UserString(self.raw.name) if uris.split(self.raw.name)[0] else self.raw.name

    def write(self, data: Buffer, /) -> int:
        # BufferedWriter would hide that these cannot change, and a plugin would have to copy them.
        if type(data) is bytes and len(data) >= _BUFFER:
            self.flush()
            return self.raw.write(data)
        return super().write(data)

    def sync(self) -> None:
        """Return once all that was written is durable and visible. The file stays open."""
        self.flush()
        self.raw.sync()

    def discard(self) -> None:
        """Close the file, and take back what was not synced."""
        self.raw.is_discarded = True
        self.close()

    def close(self) -> None:
        if self.closed:  # After a fork, a thread that is gone may hold the buffer's lock.
            return
        try:
            self.flush()
        except BaseException:  # Even Ctrl-C, after which BufferedWriter would close as usual.
            self.raw.note_exit(is_clean=False)
            raise
        finally:
            super().close()

    def detach(self) -> NoReturn:
        raise io.UnsupportedOperation("detach")


class TextWriteFile(_Reporting, io.TextIOWrapper):
    buffer: WriteFile

    def __init__(self, buffer: WriteFile, **options: Any) -> None:
        # TextIOWrapper asks once. Only a yes makes tell() work and keeps a BOM out of an append.
        vars(buffer)["seekable"] = lambda: True
        # It holds no text back, since the collector may close the buffer first.
        super().__init__(buffer, **{**options, "write_through": True})
        del vars(buffer)["seekable"]
        self._raw = buffer.raw

    @property
    def name(self) -> str:
        return self.buffer.raw.name

    def sync(self) -> None:
        self.flush()
        self.buffer.sync()

    def discard(self) -> None:
        self.buffer.discard()

    def detach(self) -> WriteFile:
        buffer, self._raw = self.buffer, None
        super().detach()
        return buffer
