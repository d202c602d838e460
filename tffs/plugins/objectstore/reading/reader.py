"""An open object, with read-ahead that grows for as long as reads follow one another."""

import os
import threading
from collections.abc import Generator

from tffs.buffers import in_huge_pages
from tffs.ops import FILE, Reader, StreamingReader
from tffs.plugins.objectstore.reading import ring
from tffs.plugins.objectstore.reading.blocks import Block, Tail
from tffs.plugins.objectstore.reading.columns import Columns
from tffs.plugins.objectstore.reading.download import Download
from tffs.plugins.objectstore.reading.forecast import Forecast
from tffs.plugins.objectstore.reading.parquet import Footer
from tffs.plugins.objectstore.reading.runs import MAX_AHEAD, MAX_BLOCK, MIN_BLOCK, Run, Runs
from tffs.plugins.objectstore.transport.link import CONNECTIONS, Link


class SmallObject(Reader):
    """One that came whole when it was opened, so there is nothing to plan."""

    def __init__(self, content: bytes) -> None:
        self._content = memoryview(content)

    def size(self) -> int:
        return len(self._content)

    def read(self, offset: int, buffer: memoryview) -> int:
        piece = self._content[offset : offset + len(buffer)]
        buffer[: len(piece)] = piece
        return len(piece)

    def cleanup(self) -> None:
        self._content = memoryview(b"")


class ObjectReader(StreamingReader):
    _columns: Columns | None
    _tail: Tail | None

    def __init__(
        self,
        download: Download,
        link: Link,
        head: Block,
        tail: Tail | None = None,
        is_parquet: bool = False,
    ) -> None:
        self._download, self._link = download, link
        stat = download.stat or FILE
        self._size = stat.size
        self._reset(head)
        if link.is_distant and self._size > head.end:
            self._tail = tail and tail.of(stat)
            footer = Footer(download, head, self._tail if is_parquet else None, self._size)
            self._columns = Columns(download, link, footer, self._size)

    def take_rest(self, blocks: list[Block]) -> None:
        """Before the first read: all that follows the head is on its way."""
        self._runs.current.blocks += blocks
        self._fetches_all, self._columns = True, None

    def size(self) -> int:
        return self._size

    def read(self, offset: int, buffer: memoryview) -> int:
        end = min(offset + len(buffer), self._size)
        if end <= offset:
            return 0
        if self._process != os.getpid():  # The threads that were reading ahead are the parent's.
            self._reset()
        with self._lock:
            blocks = self._plan(offset, end)
            for block in blocks:
                block.is_awaited = True
        if not blocks or blocks[0].start > offset:
            blocks, covered = [], offset
        else:
            covered = min(blocks[-1].end, end)
        if covered < end:
            self._download.fill(covered, in_huge_pages(buffer[covered - offset : end - offset]))
        for block in blocks:
            first, last = max(block.start, offset), min(block.end, end)
            target = buffer[first - offset : last - offset]
            if view := block.view(last):
                target[:] = view[first - block.start : last - block.start]
            else:
                self._download.fill(first, target)
        return end - offset

    def chunks(self) -> Generator[memoryview]:
        return ring.chunks(self._download, self._link, self._runs.current.blocks[0], self._size)

    def cleanup(self) -> None:
        """Never waits: pyarrow drops files on threads of its own, which an exit would abort."""
        self._runs.current.drop()
        self._runs.drop_others()
        if self._columns:
            self._columns.drop()
        self._columns = None

    def _reset(self, *blocks: Block) -> None:
        self._process, self._lock = os.getpid(), threading.Lock()
        self._runs = Runs(*blocks)
        self._forecast, self._fetches_all = Forecast(self._link, self._size), False
        self._columns = self._tail = None

    def _plan(self, offset: int, end: int) -> list[Block]:
        """Start what should come next, and return the blocks that hold some of this read."""
        if self._tail and offset >= self._tail.start:
            return [self._tail]
        run, forecast = self._runs.current, self._forecast
        is_jump = not run.goes_on_at(offset)
        columns = self._columns if is_jump or not run.holds(offset) else None
        if columns and (found := columns.take(offset, end)):
            columns.follow(offset, end, is_jump)
            return found
        if columns and columns.may_know:  # That will serve better than fetching all between them.
            forecast.forget_hops()
        if is_jump:
            run = self._jump(offset, end)
        ahead = min(forecast.ahead_of(run, offset, end), self._runs.room())
        if is_jump:
            self._runs.trim_others()
        if not self._fetches_all and forecast.wants_all:
            run, self._fetches_all = self._runs.jump_to(0), True
            self._runs.drop_others()
            self._cover(run, 0, self._size)
        if not (self._fetches_all or (columns and columns.follow(offset, end, is_jump))):
            if end <= run.likely_end:
                self._cover(run, offset, run.likely_end)
            else:
                self._read_ahead(run, offset, end, ahead)
        blocks = run.blocks
        if blocks and blocks[0].start <= offset and end <= blocks[0].end:
            return [blocks[0]]
        return [block for block in blocks if block.start < end and block.end > offset]

    def _jump(self, offset: int, end: int) -> Run:
        old, new = self._runs.current, self._runs.jump_to(offset)
        self._forecast.note_left(old)
        if new.was_left_at(offset):
            new.resume(offset)
        else:
            self._forecast.note_jump(old, new, offset, end - offset)
        return new

    def _cover(self, run: Run, start: int, end: int) -> None:
        run.extend(self._download, self._size, start, end, 0, self._link.step(end - start))

    def _read_ahead(self, run: Run, offset: int, end: int, ahead: int) -> None:
        blocks = run.blocks
        is_well_ahead = blocks and blocks[-1].end >= min(end + ahead // 2, self._size)
        if is_well_ahead and blocks[0].start <= offset and end <= blocks[0].end:
            return
        if ahead or end - offset < MIN_BLOCK:
            self._runs.trim_others()
            step = self._step(offset, end, ahead)
            run.extend(self._download, self._size, offset, end, ahead, step)

    def _step(self, offset: int, end: int, ahead: int) -> int:
        """Blocks grow with the run, but enough of them cover it to keep its share of lanes busy."""
        rest = self._size - offset
        at_once = 4 if self._link.is_distant else 2  # Nearby there is little waiting to hide.
        step = min(max(ahead // at_once, end - offset), self._link.piece, MAX_BLOCK)
        if ahead >= rest or (self._link.is_distant and rest <= MAX_AHEAD):
            step = min(step, self._link.step(rest))
        # Larger blocks cost less CPU, but a short file would be left waiting for its last ones.
        lanes = self._link.fair_share if self._size > MAX_AHEAD else CONNECTIONS
        return max(step, min(min(ahead, rest) // lanes, MAX_BLOCK))
