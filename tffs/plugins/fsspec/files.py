"""fsspec's file objects as readers and writers."""

import contextlib
import io
import os
import threading
from typing import Any

from fsspec import AbstractFileSystem
from fsspec.implementations.cached import LocalTempFile
from fsspec.spec import AbstractBufferedFile

from tffs.errors import unsupported
from tffs.ops import Reader, Writer
from tffs.plugins.fsspec.errors import translating

_READ_AHEAD = 4 << 20


class FileReader(Reader):
    def __init__(self, fs: AbstractFileSystem, path: str, uri: str, lock: threading.RLock) -> None:
        self._uri, self._lock = uri, lock
        with lock, translating(uri):
            self._file = fs.open(path, "rb", block_size=_READ_AHEAD)

    def read(self, offset: int, buffer: memoryview) -> int:
        done = 0
        with self._lock, translating(self._uri):
            if self._file.tell() != offset:  # A stream can go on, though it cannot seek.
                self._file.seek(offset)
            while done < len(buffer) and (data := self._file.read(len(buffer) - done)):
                buffer[done : done + len(data)] = data
                done += len(data)
        return done

    def size(self) -> int | None:
        return self._file.size if isinstance(self._file, AbstractBufferedFile) else None

    def cleanup(self) -> None:
        self._file.close()


class FileWriter(Writer):
    def __init__(
        self, fs: AbstractFileSystem, path: str, uri: str, mode: str, position: int = 0
    ) -> None:
        self._uri, self._position = uri, position
        with translating(uri):
            fs.invalidate_cache(path)
            self._file: Any = fs.open(path, mode)
        if mode == "ab" and getattr(self._file, "mode", None) == "wb":
            self.discard()  # gcsfs warns, and would replace the file.
            raise unsupported("append", uri)

    def append(self, data: memoryview) -> None:
        with translating(self._uri):
            self._file.write(bytes(data))  # Some files keep what they are given.
        self._position += len(data)

    def tell(self) -> int:
        return self._position

    def flush(self) -> None:
        with translating(self._uri):
            self._file.flush()

    def sync(self) -> None:
        """fsspec has no such call, so only a file on a local disk can keep the promise."""
        self.flush()
        if isinstance(self._file, LocalTempFile):  # Its descriptor is that of a copy in a cache.
            raise unsupported("sync", self._uri)
        try:
            descriptor = self._file.fileno()
        except AttributeError, io.UnsupportedOperation:
            raise unsupported("sync", self._uri) from None
        os.fsync(descriptor)

    def close(self) -> None:
        with translating(self._uri):
            self._file.close()

    def discard(self) -> None:
        if isinstance(self._file, AbstractBufferedFile | LocalTempFile) and not self._file.closed:
            try:
                with translating(self._uri):
                    self._file.discard()
            finally:
                self._file.closed = True  # Or the garbage collector would publish it.

    def cleanup(self) -> None:
        with contextlib.suppress(OSError):  # Only after a failure, whose error matters more.
            self.discard()
            self.close()
