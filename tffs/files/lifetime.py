"""What becomes of open writers at exit and at a fork."""

import atexit
import gc
import io
import os
import sys
import types
import weakref
from collections import defaultdict
from typing import Any

from tffs.files import circumstances
from tffs.ops import Writer
from tffs.table import Table

# Holding the plugin's writer keeps the collector from finalizing it before the file above it.
_open: dict[int, tuple[weakref.ref[io.BufferedWriter], Writer]] = {}
_tables: weakref.WeakSet[Table] = weakref.WeakSet()


def track(file: io.BufferedWriter, writer: Writer, table: Table) -> None:
    if table not in _tables:
        _tables.add(table)
        # Exit handlers run last to first, and writers must close before their plugins do.
        atexit.unregister(close_all)
        atexit.register(close_all)
    _open[id(file.raw)] = weakref.ref(file), writer


def forget(raw: io.RawIOBase) -> None:
    _open.pop(id(raw), None)


def close_all() -> None:
    """Close what is still open while threads and plugins work, outermost wrapper first."""
    files = _open_files()
    if not files:
        return
    wrappers = _Wrappers()
    with circumstances.unattended():
        for file in files:
            wrappers.close(file)


def _open_files() -> list[io.BufferedWriter]:
    files = [reference() for reference, _ in list(_open.values())]
    return [file for file in files if file is not None and not file.closed]


class _Wrappers:
    """Which objects that close themselves when dropped hold which others.

    A text, gzip or zip layer has bytes of its own, which would be lost if its file closed first.
    """

    def __init__(self) -> None:
        everything = gc.get_objects()
        kinds = {id(type(item)): type(item) for item in everything}
        closing = {key for key, kind in kinds.items() if _closes_when_dropped(kind)}
        self._held: dict[int, list[object]] = defaultdict(list)
        self._holders: dict[int, list[object]] = defaultdict(list)
        for holder in (item for item in everything if id(type(item)) in closing):
            parts = gc.get_referents(holder)
            parts += gc.get_referents(*(part for part in parts if type(part) is dict))
            for part in (part for part in parts if id(type(part)) in closing):
                self._held[id(holder)].append(part)
                self._holders[id(part)].append(holder)

    def close(self, file: Any) -> None:
        own_parts = self._within(file, set())  # gzip's inner buffer points back at it.
        for holder in self._holders.pop(id(file), ()):
            if id(holder) not in own_parts:
                self.close(holder)
        try:
            file.close()
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)

    def _within(self, file: object, seen: set[int]) -> set[int]:
        seen.add(id(file))
        for part in self._held[id(file)]:
            if id(part) not in seen:
                self._within(part, seen)
        return seen


def _closes_when_dropped(kind: type) -> bool:
    names = [vars(base) for base in kind.__mro__]
    closes = all(any(method in base for base in names) for method in ("close", "__del__"))
    return closes and kind not in (types.GeneratorType, types.CoroutineType)


def _disown_all() -> None:
    """In a forked child, the parent's writers count as closed, and their plugins are not told."""
    _tables.clear()  # multiprocessing drops a child's exit handlers.
    for file in _open_files():
        file.raw.close()


os.register_at_fork(after_in_child=_disown_all)
