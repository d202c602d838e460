"""A native plugin's open files."""

import errno
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from tffs.abi._native import ffi
from tffs.abi.loader.handles import Handle, pointers
from tffs.abi.values import CData, code_in, error_in, new_status, nonsense
from tffs.errors import Code, closed_file, from_errno, unsupported
from tffs.ops import Reader, Writer

_BYTES = ffi.typeof("char[]")
_END_OF_FILE = int(Code.OUT_OF_RANGE)
_MAX_OFFSET = 2**63 - 1


class NativeReader(Reader):
    def __init__(self, uri: str, read: CData, open_file: Callable[[str, Handle], None]) -> None:
        self._uri, self._read, self._open_file = uri, read, open_file
        self._handle = Handle()
        self._is_released = False
        open_file(uri, self._handle)

    def read(self, offset: int, buffer: memoryview) -> int:
        if self._is_released:
            _refuse_closed(self._uri)
        if not 0 <= offset <= _MAX_OFFSET:
            raise from_errno(errno.EINVAL, self._uri, f"no file has the offset {offset}")
        # Released at once, or a traceback would keep the caller's buffer locked.
        with ffi.from_buffer(_BYTES, buffer, True) as target:
            total, size = 0, len(target)
            # Only OUT_OF_RANGE or no bytes at all mean the end: a short count with OK may not.
            while total < size:
                count, status = self._call(offset + total, target + total, size - total)
                if status.code == _END_OF_FILE:
                    return total + max(count, 0)
                if status.code:
                    raise error_in(status, self._uri)
                if count < 0:
                    raise nonsense(f"the count {count} with the status OK", self._uri)
                if not count:
                    break
                total += count
            return total

    def read_with_status(self, offset: int, buffer: memoryview) -> tuple[int, Code]:
        """What one call of the plugin's `read` gives."""
        with ffi.from_buffer(_BYTES, buffer, True) as target:
            count, status = self._call(offset, target, len(target))
        return count, code_in(status, self._uri)

    def cleanup(self) -> None:
        self._is_released = True
        pointers[self._handle.key] = None

    def _call(self, offset: int, target: CData, size: int) -> tuple[int, CData]:
        if not self._read:
            raise unsupported("read", self._uri)
        status = new_status()
        count = self._read(
            pointers[self._handle.key] or self._reopen(), offset, size, target, status
        )
        if not -1 <= count <= size:
            raise nonsense(f"the count {count} for a read of {size} bytes", self._uri)
        return count, status

    def _reopen(self) -> CData:
        if self._is_released:
            _refuse_closed(self._uri)
        return self._handle.reopen(lambda: self._open_file(self._uri, self._handle))


class NativeWriter(Writer):
    """The ABI allows one call at a time, and none but `cleanup` after `close`."""

    def __init__(self, uri: str, ops: CData, handle: Handle) -> None:
        self._uri, self._ops, self._handle = uri, ops, handle
        self._lock = threading.RLock()
        self._is_in_call = False
        self._is_closed = False  # `close` was called, even if it failed.
        self._close_succeeded = False

    def append(self, data: memoryview) -> None:
        with ffi.from_buffer(_BYTES, data) as source:
            self._call("append", source, len(source))

    def tell(self) -> int:
        position: int = self._call("tell")
        if position < 0:
            raise nonsense(f"the position {position} with the status OK", self._uri)
        return position

    def flush(self) -> None:
        if self._ops.flush:
            self._call("flush")

    def sync(self) -> None:
        if self._ops.sync:
            self._call("sync")
        else:
            super().sync()

    def close(self) -> None:
        if self._close_succeeded:
            return
        if self._ops.close:
            self._call("close")
        else:
            self.flush()
        self._is_closed = self._close_succeeded = True

    def cleanup(self) -> None:
        pointers[self._handle.key] = None

    def _call(self, name: str, *arguments: object) -> Any:
        op, key, status = getattr(self._ops, name), self._handle.key, new_status()
        if not op:
            raise unsupported(name, self._uri)
        if not pointers[key]:  # In a forked child, the lock may be held for good.
            _refuse_closed(self._uri)
        with self._lock:
            if self._is_closed:
                _refuse_closed(self._uri)
            if self._is_in_call:  # This is a handler of a signal, or of the plugin's log.
                raise RuntimeError(f"reentrant call inside the writer of {self._uri!r}")
            try:
                self._is_in_call, self._is_closed = True, name == "close"
                result = op(pointers[key] or _refuse_closed(self._uri), *arguments, status)
            finally:
                self._is_in_call = False
        if status.code:
            raise error_in(status, self._uri)
        return result


def _refuse_closed(uri: str) -> NoReturn:
    raise closed_file(uri)
