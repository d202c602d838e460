"""A file open for reading."""

import atexit
import errno
import io
import sys
import threading
import time
from collections.abc import Buffer, Callable

from tffs import buffers
from tffs.defaults.files import read_span, size_of
from tffs.errors import closed_file, from_errno, labelled
from tffs.ops import Reader
from tffs.table import Table

_BUFFER = 64 * 1024
_OS_BUFFER = 16 * 1024


class ReadFile(io.BufferedReader):
    __slots__ = ("_reader", "_table")  # To fill the dict that io objects have takes longer.

    def __init__(self, table: Table, uri: str) -> None:
        self._table = table
        reader = table.new_random_access_file(uri)
        raw: io.RawIOBase | None = reader.os_file
        if raw is None:
            reader = _GuardedReader(uri, reader)
            raw = RawReader(table, uri, reader)
        else:
            raw.name = uri  # type: ignore[attr-defined]
        self._reader = reader
        super().__init__(raw, _OS_BUFFER if reader.os_file else _BUFFER)

    @property
    def size(self) -> int:
        return size_of(self._table, self.name, self._reader)

    def read(self, size: int | None = -1, /) -> bytes:
        if self._reader.os_file:
            try:
                return super().read(size)
            except OSError as error:
                labelled(error, self.name)
                raise
        if size is not None and -1 != size <= _BUFFER:
            return super().read(size)
        start = self.tell()
        end = None if size is None or size < 0 else start + size
        if end is None and start == self.raw.tell():
            return super().read()
        # BufferedReader would read whole blocks and then the rest. Its readinto reads once.
        return buffers.gathered(
            lambda _, view: self.readinto(view), start, end, self._reader.size()
        )

    def read_at(self, offset: int, size: int) -> bytes:
        """Read without using or moving the position. Many threads may do so at once."""
        if offset < 0 or size < 0:
            raise ValueError("offset and size must not be negative")
        try:
            return read_span(self._table, self.name, self._reader, (offset, offset + size))
        except OSError as error:
            labelled(error, self.name)
            raise


class RawReader(io.RawIOBase):
    """Adds a position to a plugin's reader."""

    mode = "rb"

    def __init__(self, table: Table, uri: str, reader: Reader) -> None:
        self.name, self._table, self._reader = uri, table, reader
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        if self.closed:
            raise closed_file(self.name)
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_CUR:
            offset += self._position
        elif whence == io.SEEK_END:
            offset += size_of(self._table, self.name, self._reader)
        elif whence != io.SEEK_SET:
            raise io.UnsupportedOperation(f"whence {whence} is not supported")
        if offset < 0:
            raise from_errno(errno.EINVAL, self.name, "seek before the start of the file")
        self._position = offset
        return offset

    def readinto(self, buffer: Buffer) -> int:
        count = self._reader.read(self._position, memoryview(buffer).cast("B"))
        self._position += count
        return count

    def readall(self) -> bytes:
        data = read_span(self._table, self.name, self._reader, (self._position, None))
        self._position += len(data)
        return data

    def close(self) -> None:
        super().close()
        self._reader.cleanup()


class _GuardedReader(Reader):
    """Puts off a plugin's `cleanup` until the calls under way have ended. It never blocks."""

    def __init__(self, uri: str, reader: Reader) -> None:
        self._uri, self._reader = uri, reader
        self._calls: list[None] = []  # A count that threads can change without a lock.
        self._is_closed = False
        self._unreleased = threading.Lock()

    def read(self, offset: int, buffer: memoryview) -> int:
        return self._call(self._reader.read, offset, buffer)

    def size(self) -> int | None:
        return self._call(self._reader.size)

    def cleanup(self) -> None:
        self._is_closed = True
        if not self._calls and self._unreleased.acquire(blocking=False):
            self._reader.cleanup()

    def _call[R](self, op: Callable[..., R], *args: object) -> R:
        try:
            self._calls.append(None)
            if self._is_closed:
                raise closed_file(self._uri)
            return op(*args)
        except OSError as error:
            labelled(error, self._uri)
            raise
        finally:
            self._calls.pop()
            if self._is_closed:
                self.cleanup()


@atexit.register
def _let_pyarrow_drop_its_files() -> None:
    """Its threads need the GIL for that after a read returns, and abort if Python ends first."""
    if "pyarrow" in sys.modules:
        time.sleep(0.02)
