"""Writes that appear only when a transaction ends well."""

import contextlib
import errno
import tempfile
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import fsspec.transaction

from tffs import files, uris
from tffs.defaults.files import finishing
from tffs.defaults.listing import stat_if_present
from tffs.defaults.staging import StagedWriter
from tffs.defaults.streaming import CHUNK
from tffs.errors import from_errno, unsupported
from tffs.ops import Stat, Writer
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
    """Takes a whole file, and shows it only at `commit`."""

    def __init__(self, table: Table, op: str, uri: str, **attributes: Any) -> None:
        self._table, self._uri = table, uri
        self._is_whole = self._is_released = False
        self._must_be_new = op == "new_exclusive_file" and "publish_on_close" not in table.traits
        self._refuse_rival()
        self._writer = _hidden_until_closed(table, op, uri, attributes)

    def append(self, data: memoryview) -> None:
        self._writer.append(data)

    def tell(self) -> int:
        return self._writer.tell()

    def sync(self) -> None:
        raise unsupported("sync inside a transaction", self._uri)

    def close(self) -> None:
        self._writer.seal()  # A transaction may hold more files than a process may keep open.
        self._is_whole = True

    def cleanup(self) -> None:
        if not self._is_whole:
            self.discard()

    def commit(self) -> None:
        """A file that was discarded, or whose writing failed, stays unpublished."""
        if not self._is_whole:
            return
        try:
            self._refuse_rival()
            self._writer.close()
        finally:
            self.discard()

    def discard(self) -> None:
        self._is_whole = False
        if not self._is_released:
            self._is_released = True
            self._writer.cleanup()

    def _refuse_rival(self) -> None:
        if self._must_be_new and self._table.path_exists(self._uri):
            raise from_errno(errno.EEXIST, self._uri)


def _hidden_until_closed(table: Table, op: str, uri: str, attributes: dict[str, Any]) -> Writer:
    def create(op: str, uri: str) -> Writer:
        return files.new_writer(table, op, uri, **attributes)

    if "publish_on_close" in table.traits:
        return create(op, uri)
    if op == "new_appendable_file":
        old = stat_if_present(table, uri)
        is_pipe = old and old.is_special  # Its reader would take a trial opening for the whole.
        return create(op, uri) if is_pipe else _LateAppend(table, uri, old, partial(create, op))
    if op != "new_exclusive_file" and "new_atomic_file" in table.own:
        return create("new_atomic_file", uri)  # On a disk, it keeps modes and links.
    temporary = uris.temporary_sibling(uri)
    return StagedWriter(table, create(op, temporary), temporary, uri)


class _LateAppend(Writer):
    """Appends at close. To replace the file would lose what others append meanwhile."""

    def __init__(
        self, table: Table, uri: str, old: Stat | None, open_to_append: Callable[[str], Writer]
    ) -> None:
        self._open = partial(open_to_append, uri)
        # What would be refused is refused now, before any file of the transaction is shown.
        if old:
            self._open().cleanup()
        else:
            trial = uris.temporary_sibling(uri)
            StagedWriter(table, open_to_append(trial), trial, uri).cleanup()
        self._start = old.size if old else 0
        self._bytes = tempfile.NamedTemporaryFile(delete_on_close=False)  # noqa: SIM115

    def append(self, data: memoryview) -> None:
        self._bytes.write(data)

    def tell(self) -> int:
        return self._start + self._bytes.tell()

    def seal(self) -> None:
        self._bytes.close()

    def close(self) -> None:
        self.seal()
        with open(self._bytes.name, "rb") as held, finishing(self._open()) as writer:
            while data := held.read(CHUNK):
                writer.append(memoryview(data))

    def cleanup(self) -> None:
        self._bytes.__exit__(None, None, None)
