"""Writes that appear only when a transaction ends well."""

import contextlib
import errno
import threading
from collections import deque
from typing import Any

import fsspec.transaction

from tffs import files, uris
from tffs.defaults import streaming
from tffs.defaults.places import Place
from tffs.errors import from_errno, unsupported
from tffs.ops import Writer
from tffs.table import Table


class ThreadState(threading.local):
    """Each thread has a transaction of its own, though threads share a filesystem."""

    transaction: Transaction | None = None
    is_active = False


class Transaction(fsspec.transaction.Transaction):  # type: ignore[misc]
    """A block inside another one is part of it."""

    def __init__(self, fs: Any) -> None:
        self.fs, self._depth = fs, 0
        self.files: deque[Any] = deque()

    def __enter__(self) -> Transaction:
        self._depth += 1
        self.start()
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._depth -= 1
        if not self._depth:
            self.complete(commit=kind is None)

    def start(self) -> None:
        self.fs._transaction, self.fs._intrans = self, True

    def complete(self, commit: bool = True) -> None:
        self.fs._transaction, self.fs._intrans = None, False
        try:
            while commit and self.files:
                self.files[0].commit()
                self.files.popleft()
        finally:
            while self.files:
                with contextlib.suppress(OSError):  # The error that brought us here matters more.
                    self.files.popleft().discard()


class HeldWriter(Writer):
    """Takes a whole file, and shows it only at `commit`.

    Where a writer publishes at close, the close is put off. Elsewhere the file is written under
    a temporary name.
    """

    def __init__(self, table: Table, op: str, uri: str, **attributes: Any) -> None:
        self._table, self._op, self._uri = table, op, uri
        self._is_whole = False
        self._temporary = (
            None if "publish_on_close" in table.traits else uris.temporary_sibling(uri)
        )
        if self._temporary:
            self._refuse_rival()
            if op == "new_appendable_file" and table.path_exists(uri):
                streaming.stream_file(Place(table, uri), Place(table, self._temporary))
        self._writer = files.new_writer(table, op, self._temporary or uri, **attributes)
        self._is_released = False

    def append(self, data: memoryview) -> None:
        self._writer.append(data)

    def tell(self) -> int:
        return self._writer.tell()

    def sync(self) -> None:
        raise unsupported("sync inside a transaction", self._uri)

    def close(self) -> None:
        if self._temporary:  # A transaction may hold more files than a process may keep open.
            self._writer.close()
            self._release()
        self._is_whole = True

    def cleanup(self) -> None:
        if not self._is_whole:
            self.discard()

    def commit(self) -> None:
        """A file that was discarded, or whose writing failed, stays unpublished."""
        if not self._is_whole:
            return
        try:
            if self._temporary:
                self._refuse_rival()
                self._table.rename_file(self._temporary, self._uri)
                self._temporary = None
            else:
                self._writer.close()
        finally:
            self.discard()

    def discard(self) -> None:
        self._is_whole = False
        self._release()
        if temporary := self._temporary:
            self._temporary = None
            with contextlib.suppress(FileNotFoundError):
                self._table.delete_file(temporary)

    def _release(self) -> None:
        if not self._is_released:
            self._is_released = True
            self._writer.cleanup()

    def _refuse_rival(self) -> None:
        if self._op == "new_exclusive_file" and self._table.path_exists(self._uri):
            raise from_errno(errno.EEXIST, self._uri)
