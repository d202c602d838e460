"""Read-ahead in a Parquet file, column by column.

pyarrow reads a Python file one range at a time, so each chunk would cost a round trip. The footer
only steers what is fetched early. A wrong one costs requests, and never changes what is read.
"""

from operator import attrgetter

from tffs.plugins.objectstore.reading.blocks import Block, fetched_in_steps
from tffs.plugins.objectstore.reading.download import LARGE_PIECE, Download
from tffs.plugins.objectstore.reading.parquet import Footer
from tffs.plugins.objectstore.reading.runs import MAX_AHEAD, MIN_BLOCK
from tffs.plugins.objectstore.reading.scan import Scan, cost
from tffs.plugins.objectstore.transport.link import Link


class Columns:
    def __init__(self, download: Download, link: Link, footer: Footer, size: int) -> None:
        self._download, self._link, self._footer, self._size = download, link, footer, size
        self._scan: Scan | None = None
        self._unplanned: list[tuple[int, int]] = []  # Reads wait here until the layout is known.
        # The oldest first. A possible block may serve several reads, so none uses it up.
        self._likely: list[Block] = []
        self._possible: list[Block] = []

    @property
    def may_know(self) -> bool:
        """Whether the layout is known, or may still come."""
        return bool(self._scan) or not self._footer.is_spent

    def take(self, offset: int, end: int) -> list[Block]:
        """The blocks that hold the start of a read."""
        taken = []
        for block in sorted(self._likely + self._possible, key=attrgetter("start")):
            if block.start <= offset < min(block.end, end):
                taken.append(block)
                offset = block.end
                if block.end <= end and block in self._likely:
                    self._likely.remove(block)
        return taken

    def follow(self, offset: int, end: int, is_jump: bool) -> bool:
        """Take note of a read, and start what should come next. Returns whether anything was."""
        if not (scan := self._scan or self._learn_layout(offset, end, is_jump)):
            return False
        reads, self._unplanned = self._unplanned or [(offset, end)], []
        has_started = False
        for read, touched in [(read, scan.note(*read)) for read in reads]:
            if touched:
                likely = scan.claim(scan.likely(touched, *read, _cost(self._likely)))
                possible = scan.claim(scan.possible(touched[-1], self._link.round_trip))
                self._possible += self._fetch(possible)  # These are needed sooner.
                self._likely += self._fetch(likely)
                has_started |= bool(likely or possible)
        while _cost(self._likely + self._possible) > MAX_AHEAD:
            (self._possible or self._likely).pop(0).drop()
        return has_started

    def drop(self) -> None:
        for block in self._likely + self._possible:
            block.drop()

    def _learn_layout(self, offset: int, end: int, is_jump: bool) -> Scan | None:
        """Only jumps among the data count, so that reading a footer or a stream costs nothing."""
        reads = self._unplanned
        if self._footer.is_spent or end > self._size - MIN_BLOCK:
            return None
        if is_jump:
            reads.append((offset, end))
            if groups := self._footer.layout(len(reads)):
                self._scan = Scan(groups, self._size)
        elif reads and reads[-1][1] == offset:
            reads[-1] = reads[-1][0], end
        return self._scan

    def _fetch(self, ranges: list[tuple[int, int]]) -> list[Block]:
        return [
            block
            for start, end in ranges
            for block in fetched_in_steps(self._download, start, end, LARGE_PIECE, in_lane=True)
        ]


def _cost(blocks: list[Block]) -> int:
    return sum(cost(block.start, block.end) for block in blocks)
