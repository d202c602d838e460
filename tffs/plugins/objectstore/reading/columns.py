"""Read-ahead in a Parquet file: a column that was read in a run of row groups, in the next ones.

pyarrow reads a Python file one range at a time, so each chunk would cost a round trip. The footer
only steers what is fetched early. A wrong one costs requests, and never changes what is read.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from operator import attrgetter

from tffs.plugins.objectstore.reading.blocks import Block
from tffs.plugins.objectstore.reading.download import LARGE_PIECE, Download
from tffs.plugins.objectstore.reading.parquet import Chunk, Footer
from tffs.plugins.objectstore.reading.runs import MAX_AHEAD, MIN_BLOCK

_MAX_RANGES = 64
_WINDOW = MAX_AHEAD // 2
"""What may be ahead of a read. The other half is for threads that lag behind."""
_GROUPS_ON_TRUST, _BYTES_ON_TRUST = 8, _WINDOW // 4
_START, _END = attrgetter("start"), attrgetter("end")


class Columns:
    def __init__(self, download: Download, footer: Footer, size: int) -> None:
        self._download, self._footer, self._size = download, footer, size
        self._early: list[tuple[int, int]] = []  # The reads that came before the layout.
        self._groups: list[list[Chunk]] = []
        self._chunks: list[Chunk] = []
        self._read: dict[int, set[int]] = {}  # The columns, by row group.
        self._asked: set[Chunk] = set()  # Read, or fetched ahead.
        self._blocks: list[Block] = []  # The oldest first.

    @property
    def may_know(self) -> bool:
        """Whether the layout is known, or may still come."""
        return bool(self._groups) or not self._footer.is_spent

    def take(self, offset: int, end: int) -> list[Block]:
        """The blocks that hold the start of a read."""
        taken = []
        for block in sorted(self._blocks, key=_START):
            if block.start <= offset < min(block.end, end):
                taken.append(block)
                offset = block.end
                if block.end <= end:
                    self._blocks.remove(block)
        return taken

    def follow(self, offset: int, end: int, is_jump: bool) -> bool:
        """Take note of a read, and start what should come next. Returns whether anything was."""
        if not (self._groups or self._learn_layout(offset, end, is_jump)):
            return False
        touched = self._note(offset, end)
        return bool(touched) and self._start(self._forecast(touched, offset, end))

    def drop(self) -> None:
        for block in self._blocks:
            block.drop()

    def _learn_layout(self, offset: int, end: int, is_jump: bool) -> bool:
        """Only jumps among the data count, so that reading a footer or a stream costs nothing."""
        if self._footer.is_spent or end > self._size - MIN_BLOCK:
            return False
        if not is_jump:
            if self._early and self._early[-1][1] == offset:
                self._early[-1] = self._early[-1][0], end
            return False
        self._early.append((offset, end))
        self._groups = self._footer.layout(len(self._early))
        self._chunks = [chunk for group in self._groups for chunk in group]
        for read in self._early if self._groups else ():
            self._note(*read)
        return bool(self._groups)

    def _note(self, offset: int, end: int) -> list[Chunk]:
        if end - offset == MIN_BLOCK:  # A buffer was filled, perhaps far beyond what is wanted.
            end = offset + 1
        first = bisect_right(self._chunks, offset, key=_END)
        touched = self._chunks[first : bisect_left(self._chunks, end, key=_START)]
        self._asked.update(touched)
        for chunk in touched:
            self._read.setdefault(chunk.group, set()).add(chunk.column)
        return touched

    def _forecast(self, touched: list[Chunk], offset: int, end: int) -> Iterator[Chunk]:
        """This read's columns further on, and in its own row group the others of the last one."""
        group, columns = touched[-1].group, {chunk.column for chunk in touched}
        reach = self._reach(touched[-1], offset, end)
        usual, room = columns | self._read.get(group - 1, set()), _WINDOW
        for distance, chunks in enumerate(self._groups[group : group + reach + 1] if reach else ()):
            # The other columns share the window, and fetch their part when they are read.
            unread = usual.difference(self._read.get(group + distance, ()))
            wanted = [chunks[column] for column in sorted(unread)]
            room -= sum(_cost(*span) for span in self._ranges(wanted))
            if room < 0:
                return
            yield from (chunk for chunk in wanted if not distance or chunk.column in columns)

    def _reach(self, chunk: Chunk, offset: int, end: int) -> int:
        """How many row groups to fetch ahead. As in any file, a run from the start is trusted more.

        Threads read out of order, so a chunk that is only fetched so far breaks no run.
        """
        run = 0
        for group in reversed(self._groups[max(chunk.group - _MAX_RANGES, 0) : chunk.group]):
            if group[chunk.column] not in self._asked:
                return run
            run += chunk.column in self._read.get(group[0].group, ())
        is_stream = end != chunk.end and end - offset != MIN_BLOCK
        if is_stream or self._held() >= _WINDOW // 2:  # More columns may come, and need a share.
            return run
        return max(run, min(_GROUPS_ON_TRUST * (run + 1), _BYTES_ON_TRUST // (end - offset)))

    def _held(self) -> int:
        return sum(_cost(block.start, block.end) for block in self._blocks)

    def _start(self, chunks: Iterable[Chunk]) -> bool:
        """Whether any was new."""
        new = [chunk for chunk in chunks if chunk not in self._asked]
        self._asked.update(new)
        for start, end in self._ranges(new):
            for at in range(start, end, LARGE_PIECE):
                stop = min(at + LARGE_PIECE, end)
                self._blocks.append(Block.fetched(self._download, at, stop, in_lane=True))
        while self._held() > MAX_AHEAD:
            self._blocks.pop(0).drop()
        return bool(new)

    def _ranges(self, chunks: Iterable[Chunk]) -> Iterator[tuple[int, int]]:
        """What a buffered file would ask for, with the ranges that touch joined."""
        start = end = 0
        for chunk in chunks:
            if chunk.start > end:
                if end:
                    yield start, end
                start = chunk.start
            end = max(chunk.end, min(chunk.start + MIN_BLOCK, self._size))
        if end:
            yield start, end


def _cost(start: int, end: int) -> int:
    """A short range counts for more, since it takes a request and a thread."""
    return max(end - start, _WINDOW // _MAX_RANGES)
