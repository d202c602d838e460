"""Reading files on the local disk."""

import errno
import io
import os
import stat as modes
from functools import partial

from tffs import buffers
from tffs.errors import from_errno
from tffs.ops import Reader

_ONE_READ = 1 << 30
_LAST_OFFSET = 1 << 62


class LocalReader(Reader):
    os_file: io.FileIO
    _piped = 0

    def __init__(self, path: str) -> None:
        self.os_file = io.FileIO(path)

    def read(self, offset: int, buffer: memoryview) -> int:
        try:
            return _fill(self.os_file.fileno(), offset, buffer)
        except OSError as error:
            if error.errno != errno.ESPIPE or offset != self._piped:
                raise
            count = _fill_from_pipe(self.os_file.fileno(), buffer)
            self._piped += count
            return count
        finally:
            self.os_file.fileno()  # Raises if it was closed meanwhile, and its number reused.

    def size(self) -> int:
        return os.fstat(self.os_file.fileno()).st_size

    def cleanup(self) -> None:
        self.os_file.close()


def _fill(descriptor: int, offset: int, buffer: memoryview) -> int:
    done = 0
    while done < len(buffer) and offset < _LAST_OFFSET:
        count = os.preadv(descriptor, [buffer[done:]], offset + done)
        if not count:
            break
        done += count
    return done


def _fill_from_pipe(descriptor: int, buffer: memoryview) -> int:
    done = 0
    while done < len(buffer) and (count := os.readv(descriptor, [buffer[done:]])):
        done += count
    return done


def read_slice(path: str, start: int, end: int | None) -> bytes:
    """`content[start:end]`, usually with one read."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        stop = _likely_size(descriptor) if end is None else end
        if 0 <= start < stop <= _ONE_READ:
            data = os.pread(descriptor, stop - start, start)
            if len(data) == stop - start:
                return data
        status = os.fstat(descriptor)
        if modes.S_ISDIR(status.st_mode):
            raise from_errno(errno.EISDIR, path)
        if start < 0 or stop < 0:
            if _may_not_know_its_size(status):
                return buffers.gathered(partial(_fill, descriptor), 0, None, 0)[start:end]
            start, end, _ = slice(start, end).indices(status.st_size)
        return buffers.gathered(partial(_fill, descriptor), start, end, status.st_size)
    except OSError as error:
        if error.errno == errno.ESPIPE:  # A pipe has no offsets, so it is read from its start.
            last = end if min(start, stop) >= 0 else None
            data = buffers.gathered(lambda _, view: _fill_from_pipe(descriptor, view), 0, last, 0)
            return data[start:end]
        error.filename = path
        raise
    finally:
        os.close(descriptor)


def _may_not_know_its_size(status: os.stat_result) -> bool:
    """Files in /proc claim to be empty, and those in /sys to fill a page."""
    if modes.S_ISREG(status.st_mode):
        return not status.st_blocks and status.st_size <= buffers.FIRST_GUESS
    return modes.S_ISFIFO(status.st_mode)


def _likely_size(descriptor: int) -> int:
    """Quicker than `fstat`, whose result takes longer to build than the call."""
    try:
        return os.lseek(descriptor, 0, os.SEEK_END)
    except OSError:  # A pipe, or a file in /proc.
        return 0
