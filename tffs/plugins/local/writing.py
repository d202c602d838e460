"""Writing files on the local disk, in place or under a temporary name."""

import contextlib
import errno
import io
import os
import stat as modes

from tffs import parallel, uris
from tffs.errors import Code, from_errno, from_status
from tffs.ops import Progress, Writer

_CHUNK = 1 << 20
_KERNEL_CHUNK = 64 << 20
_STREAMS = ("/dev/stdout", "/dev/stderr")
_DESCRIPTORS = ("/dev/fd", "/proc/self/fd")


class LocalWriter(Writer):
    def __init__(self, path: str, flags: int, mode: int = 0o666) -> None:
        self._path = _absolute(path)
        # A file that is open for appending is never ours alone, even if we made it.
        self._is_new = flags == os.O_EXCL or (flags == os.O_TRUNC and not os.path.lexists(path))
        self._file = io.FileIO(os.open(path, os.O_WRONLY | os.O_CREAT | flags, mode), "w")
        self._position = os.fstat(self._file.fileno()).st_size if flags == os.O_APPEND else 0
        self._synced = self._position
        self._is_folder_synced = False

    def append(self, data: memoryview) -> None:
        while data:
            count = os.write(self._file.fileno(), data)
            self._position += count
            data = data[count:]

    def append_file(self, source: io.FileIO, progress: Progress | None) -> None:
        """Copy inside the kernel where it can, which on some disks shares the blocks."""
        while count := self._append_in_kernel(source) or self._append_by_reading(source):
            if progress:
                progress(count)
            parallel.check_cancelled()

    def _append_in_kernel(self, source: io.FileIO) -> int:
        """0 if the kernel cannot, or Python was built without the call. A real fault recurs."""
        old, new, count = source.fileno(), self._file.fileno(), 0
        try:
            count = os.copy_file_range(old, new, _KERNEL_CHUNK)
        except OSError, AttributeError:
            with contextlib.suppress(OSError, TypeError):  # macOS sends only to sockets.
                count = os.sendfile(new, old, None, _KERNEL_CHUNK)
        self._position += count
        return count

    def _append_by_reading(self, source: io.FileIO) -> int:
        data = source.read(_CHUNK)
        self.append(memoryview(data))
        return len(data)

    def tell(self) -> int:
        return self._position

    def sync(self) -> None:
        try:
            os.fsync(self._file.fileno())
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            raise from_status(Code.UNIMPLEMENTED, "this kind of file cannot be synced") from None
        if not self._is_folder_synced:  # A new file is not durable until its name is.
            _sync_folder(os.path.dirname(os.path.realpath(self._path)))
        self._synced, self._is_folder_synced, self._is_new = self._position, True, False

    def close(self) -> None:
        self._file.close()

    def discard(self) -> None:
        if self._file.closed:
            return
        now = os.fstat(self._file.fileno())
        if now.st_size != self._position or not modes.S_ISREG(now.st_mode):
            return  # Someone else's bytes are among ours.
        if self._position > self._synced:
            self._file.truncate(self._synced)
        with contextlib.suppress(FileNotFoundError):
            if self._is_new and os.path.samestat(now, os.stat(self._path)):
                os.unlink(self._path)

    def cleanup(self) -> None:
        self._file.close()


def _sync_folder(path: str) -> None:
    try:
        folder = os.open(path, os.O_RDONLY)
    except FileNotFoundError, PermissionError:  # It was renamed, or may only be written to.
        return os.sync()
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _absolute(path: str) -> str:
    """Unlike `abspath`, this leaves `link/..` for the system to resolve."""
    return path if path[0] == "/" else os.path.join(os.getcwd(), path)


def replacing(path: str, original: os.stat_result | None = None) -> LocalWriter:
    """A writer that leaves `path` alone until it closes. A new copy has its original's mode."""
    try:
        old = os.stat(path)
    except FileNotFoundError:
        return ReplacingWriter(path, None, original.st_mode & 0o777 if original else 0o666)
    if not modes.S_ISREG(old.st_mode):  # A device or a pipe must not be replaced.
        return LocalWriter(path, os.O_TRUNC)
    if original and os.path.samestat(old, original):
        raise from_status(Code.FAILED_PRECONDITION, "cannot copy a file onto itself", path)
    # Whoever holds the descriptor would never see a new file.
    if path in _STREAMS or os.path.dirname(path) in _DESCRIPTORS:
        return LocalWriter(path, os.O_TRUNC)
    if not os.access(path, os.W_OK, effective_ids=True):
        raise from_errno(errno.EACCES, path)
    return ReplacingWriter(path, old, 0o600)


class ReplacingWriter(LocalWriter):
    """Writes beside a file and takes its place at close, keeping its mode and any link to it."""

    def __init__(self, path: str, old: os.stat_result | None, mode: int) -> None:
        self._target = os.path.realpath(path) if os.path.islink(path) else _absolute(path)
        self._is_placed = False
        temporary = uris.temporary_sibling(self._target)
        try:
            super().__init__(temporary, os.O_EXCL, mode)
            if old:
                self._take_rights_of(old)
        except FileExistsError:  # That file is someone else's.
            raise
        except BaseException as error:  # Even Ctrl-C: nobody holds this writer yet.
            with contextlib.suppress(OSError):
                os.unlink(temporary)
            if isinstance(error, OSError):
                error.filename = path
            raise

    def _take_rights_of(self, old: os.stat_result) -> None:
        try:
            os.fchown(self._file.fileno(), old.st_uid, old.st_gid)
        except PermissionError:  # Only root may give a file away, but a member may set its group.
            with contextlib.suppress(PermissionError):
                os.fchown(self._file.fileno(), -1, old.st_gid)
        with contextlib.suppress(PermissionError):  # Some disks have no modes.
            os.fchmod(self._file.fileno(), old.st_mode & 0o777)

    def seal(self) -> None:
        super().close()

    def close(self) -> None:
        self.seal()
        try:
            os.replace(self._path, self._target)
        except OSError as error:
            raise from_errno(error.errno or errno.EIO, self._target) from None
        self._is_placed = True

    def cleanup(self) -> None:
        super().cleanup()
        if not self._is_placed:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._path)
