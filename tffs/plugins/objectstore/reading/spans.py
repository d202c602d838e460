"""Ranges that share a request."""

from collections.abc import Sequence
from typing import NamedTuple

from tffs.buffers import Blank
from tffs.ops import Span


class Wanted(NamedTuple):
    start: int
    end: int
    position: int
    """Among the caller's ranges."""


def is_empty(start: int, end: int | None) -> bool:
    """Whether a slice is empty whatever the size."""
    return end is not None and (end == 0 or (end <= start and (start < 0) == (end < 0)))


def coalesce(spans: Sequence[Span], limit: int, gap: int) -> list[list[Wanted] | int]:
    """For each request, the ranges that share its `limit` bytes, or the position of its one."""
    alone, plain = [], []
    for position, (start, end) in enumerate(spans):
        if end is None or start < 0 or not 0 < end - start <= limit:
            alone += [] if is_empty(start, end) else [position]
        else:
            plain.append(Wanted(start, end, position))
    groups: list[list[Wanted]] = []
    reach = 0
    for wanted in sorted(plain):
        if not groups or wanted.start > reach + gap or wanted.end > groups[-1][0].start + limit:
            groups.append([])
            reach = 0
        groups[-1].append(wanted)
        reach = max(reach, wanted.end)
    return [*alone, *(group if len(group) > 1 else group[0].position for group in groups)]


class Sieve:
    """Stands in for the buffer of a request that is filled in order, and keeps no gaps."""

    def __init__(self, group: list[Wanted]) -> None:
        self.start, self.end = group[0].start, max(wanted.end for wanted in group)
        self._kept: dict[int, bytes] = {}
        self._waiting = group[::-1]
        self._begun: dict[Wanted, Blank] = {}

    def __setitem__(self, where: slice, data: memoryview) -> None:
        first, last = self.start + where.start, self.start + where.stop
        while self._waiting and self._waiting[-1].start < last:
            start, end, position = wanted = self._waiting.pop()
            if end <= last:  # Most are small, and come in one piece.
                self._kept[position] = bytes(data[start - first : end - first])
            else:
                self._begun[wanted] = Blank(end - start, clear=False)
        for wanted, blank in list(self._begun.items()):
            blank.write(data[max(wanted.start - first, 0) : wanted.end - first])
            if wanted.end <= last:
                self._keep(wanted)

    def finish(self) -> dict[int, bytes]:
        """The bytes by position, also of ranges that the object's end has cut short."""
        for wanted in list(self._begun):
            self._keep(wanted)
        return self._kept

    def _keep(self, wanted: Wanted) -> None:
        blank = self._begun.pop(wanted)
        self._kept[wanted.position] = blank.first(blank.tell())
