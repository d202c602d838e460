"""A file for clients whose threads each seek and then read, with no lock of their own.

DuckDB does so. It counts on fsspec's files, which take the position before they give up the GIL.
A BufferedReader gives it up first, and would return the bytes that another thread had sought.
"""

import io
import threading

from tffs.files.reading import ReadFile
from tffs.table import Table


class SharedFile(ReadFile):
    """Once a seek has met another thread's call, a read starts where its own thread sought."""

    __slots__ = ("_in_use", "_is_shared", "_mover", "_sought")

    def __init__(self, table: Table, uri: str) -> None:
        super().__init__(table, uri)
        self._in_use = threading.Lock()
        self._is_shared = False
        self._sought: dict[int, int] = {}
        self._mover = 0  # The last thread to seek.

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        if self._in_use.locked():
            self._is_shared = True
        with self._in_use:
            self._mover = threading.get_ident()
            position = self._sought[self._mover] = super().seek(offset, whence)
        return position

    def read(self, size: int | None = -1, /) -> bytes:
        position = self._sought.pop(threading.get_ident(), None) if self._sought else None
        with self._in_use:
            if position is None or not self._is_shared:
                return super().read(size)
            if self._mover == threading.get_ident():  # It may have read lines since.
                position = self.tell()
        data = self.read_at(position, self.size if size is None or size < 0 else size)
        with self._in_use:
            self._mover = threading.get_ident()
            super().seek(position + len(data))
        return data
