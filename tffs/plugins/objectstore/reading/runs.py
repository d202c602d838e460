"""The places at which a file is being read, each with the blocks that were fetched for it.

There is usually one. But a reader may take turns between an index and its data, or two arrays.
"""

from collections import deque

from tffs.plugins.objectstore.reading.blocks import Block
from tffs.plugins.objectstore.reading.download import Download
from tffs.plugins.objectstore.transport.link import MIB

MAX_AHEAD = 64 * MIB
MAX_BLOCK = 8 * MIB
MIN_BLOCK = 64 * 1024
"""A file's buffer asks for this much, however little its own reader wants."""
MAX_RUNS = 16
_MAX_SKIP = 256 * 1024
_KEPT_BY_CHANCE = 3 * MIB // 2
"""What a run may keep when it is left, before the reader has shown that it comes back."""


class Run:
    """Reads that follow one another."""

    def __init__(self, *blocks: Block) -> None:
        self.blocks = deque(blocks)  # Adjacent, in order.
        self.end = self.length = 0
        self.likely_end = 0
        """Of a run that is thought to be a record."""
        self.is_lasting = False
        """Whether the reader has come back to where it left off."""

    @property
    def weight(self) -> int:
        """It has a limit, so that a new run soon gets its share beside an old one."""
        return min(self.length, MAX_AHEAD // 2)

    def goes_on_at(self, offset: int) -> bool:
        """Skipping forward a little continues a run, but only bytes that were read lengthen it."""
        return self.end <= offset <= self.end + (_MAX_SKIP if self.end else 0)

    def was_left_at(self, offset: int) -> bool:
        """A file's buffer may have asked for more than its own reader took."""
        return self.end > 0 and self.end - min(self.length, MIN_BLOCK) <= offset <= self.end

    def holds(self, offset: int) -> bool:
        return bool(self.blocks) and self.blocks[0].start <= offset < self.blocks[-1].end

    def resume(self, offset: int) -> None:
        self.length, self.end = self.length - (self.end - offset), offset
        self.is_lasting = True

    def extend(
        self, download: Download, size: int, offset: int, end: int, ahead: int, step: int
    ) -> None:
        """Cover a read, and as many whole steps as fit in `ahead`."""
        if not self.holds(offset):
            self.drop()
        while self.blocks and self.blocks[0].end <= offset:
            self.blocks.popleft().drop()
        step = max(step, MIN_BLOCK)
        # Formats with a footer read their last few bytes first, and then what comes before.
        at = self.blocks[-1].end if self.blocks else max(min(offset, size - MIN_BLOCK), 0)
        while at < size and (at < end or at + step <= end + ahead):
            stop = min(at + step, size)
            is_needed_alone = not ahead and step >= end - offset
            self.blocks.append(Block.fetched(download, at, stop, now=not is_needed_alone))
            at = stop

    def trim(self, ahead: int) -> None:
        """Keep what is worth keeping while the reader is elsewhere."""
        blocks = self.blocks
        while blocks and blocks[0].end <= self.end - MIN_BLOCK:
            blocks.popleft().drop()
        while blocks and blocks[-1].end - blocks[0].start > _KEPT_BY_CHANCE:
            if self.is_lasting and blocks[-1].start < self.end + ahead:
                break
            blocks.pop().drop()

    def drop(self) -> None:
        while self.blocks:
            self.blocks.popleft().drop()


class Runs:
    def __init__(self, *blocks: Block) -> None:
        self.current = Run(*blocks)
        self._left: list[Run] = []  # The latest first.

    def jump_to(self, offset: int) -> Run:
        """Make current the run that has been at `offset`, or else a new one."""
        if self.current.holds(offset) or self.current.was_left_at(offset):
            return self.current
        runs = [self.current, *self._left]
        known = [run for run in runs if run.was_left_at(offset)]
        known += [run for run in runs if run.holds(offset)]
        self.current = known[0] if known else Run()
        self._left = [run for run in runs if run is not self.current]
        if len(self._left) >= MAX_RUNS:
            self._left.pop().drop()
        return self.current

    def room(self) -> int:
        """How far the current run may fetch ahead."""
        run = self.current
        if not self._left:
            return MAX_AHEAD
        rivals, total = self._rivals()
        # Threads often split a file among them, and each stops where the next began.
        starts = [other.end - other.length for other in rivals if other.length >= MIB]
        gaps = [start - run.end for start in starts if start >= run.end]
        return min([MAX_AHEAD * run.weight // total, *gaps])

    def trim_others(self) -> None:
        _, total = self._rivals()
        for other in self._left:
            if other.blocks:
                other.trim(MAX_AHEAD * other.weight // total)

    def drop_others(self) -> None:
        while self._left:
            self._left.pop().drop()

    def _rivals(self) -> tuple[list[Run], int]:
        """The runs that share the room with the current one, by weight, and the weight of all."""
        run = self.current
        rivals = [other for other in self._left if other.is_lasting or run.is_lasting]
        return rivals, run.weight + sum(other.weight for other in rivals)
