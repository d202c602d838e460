"""The core's file objects, with the attributes that fsspec's clients look for."""

import io
from collections.abc import Buffer
from functools import cached_property
from typing import Any

from tffs.errors import naming
from tffs.files.writing import WriteFile
from tffs.fsspec.base import Base
from tffs.fsspec.info import Info
from tffs.fsspec.sharing import SharedFile
from tffs.fsspec.transactions import HeldWriter


class _Located(io.IOBase):
    __slots__ = ()
    fs: Base
    path: str
    blocksize = 4 << 20

    @property
    def full_name(self) -> str:
        return self.fs.unstrip_protocol(self.path)

    @property
    def loc(self) -> int:
        return self.tell()


class InputFile(SharedFile, _Located):
    __slots__ = ("fs", "path")

    @cached_property
    def details(self) -> Info:
        return self.fs.info(self.path)

    def info(self) -> Info:
        return self.details

    @property
    def len(self) -> int:
        """requests and its toolbelt look for this, to send a file with its length."""
        return self.size

    def readuntil(self, char: bytes = b"\n", blocks: int | None = None) -> bytes:
        """Read through the next `char`, or to the end."""
        data = bytearray()
        while ahead := self.peek():
            taken = len(data)
            data += ahead
            if (found := data.find(char, max(taken - len(char) + 1, 0))) >= 0:
                return bytes(data[:taken]) + self.read(found + len(char) - taken)
            self.read(len(ahead))
        return bytes(data)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.fs, self.path, self.tell())

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return self.__reduce__()  # BufferedReader's own would refuse.


def _reopen(fs: Base, path: str, position: int) -> InputFile:
    file: InputFile = fs.open(path, "rb")
    file.seek(position)
    return file


class OutputFile(WriteFile, _Located):
    held: HeldWriter | None = None
    """The writer, if the file was opened with `autocommit=False`."""

    @property
    def name(self) -> str:
        """Given a file with a name, pandas 2 writes Parquet to the name instead of the file."""
        if self.held or not self.fs._isfilestore():
            raise AttributeError("name")
        return self.path

    @property
    def autocommit(self) -> bool:
        return self.held is None

    def flush(self, force: bool = False) -> None:
        super().flush()

    def commit(self) -> None:
        self.close()
        if self.held:
            with naming(self.raw.name):
                self.held.commit()

    def discard(self) -> None:
        super().discard()
        if self.held:
            self.held.discard()


class CompressedOutput(io.BufferedIOBase):
    """Closes the file under a compressor, which would leave that to the garbage collector."""

    def __init__(self, compressor: Any, file: OutputFile) -> None:
        self._compressor, self._file = compressor, file
        self.mode, self.discard = file.mode, file.discard

    def writable(self) -> bool:
        return True

    def write(self, data: Buffer) -> int:
        self._compressor.write(data)
        return memoryview(data).nbytes

    def tell(self) -> int:
        return int(self._compressor.tell())

    def close(self) -> None:
        if self.closed:
            return
        super().close()
        if not self._file.closed:
            with self._file:
                self._compressor.close()
