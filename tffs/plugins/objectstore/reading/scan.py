"""Which chunks of a Parquet file will be read next, judged by those that have been.

pyarrow's threads queue for the file, so neighbouring reads come in any order.
"""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from operator import attrgetter

from tffs.plugins.objectstore.reading.forecast import MAX_WASTE
from tffs.plugins.objectstore.reading.parquet import Chunk
from tffs.plugins.objectstore.reading.runs import MAX_AHEAD, MIN_BLOCK

WINDOW = MAX_AHEAD // 2
"""What may be ahead of a read. The other half is for threads that lag behind."""
_MAX_RANGES = 64
_GROUPS_ON_TRUST, _BYTES_ON_TRUST = 8, WINDOW // 4
_LAG = 8
"""How many reads may overtake one. pyarrow has this many threads for them."""
_MANY_COLUMNS = 3
_START, _END = attrgetter("start"), attrgetter("end")


class Scan:
    def __init__(self, groups: list[list[Chunk]], size: int) -> None:
        self._groups, self._size = groups, size
        self._chunks = [chunk for group in groups for chunk in group]
        self._read: dict[int, set[int]] = {}  # The columns, by row group.
        self._asked: dict[int, set[int]] = {}  # Read, or fetched ahead.
        self._recent_groups: deque[int] = deque(maxlen=_LAG)

    def note(self, offset: int, end: int) -> list[Chunk]:
        """Take note of a read. Returns the chunks that it touches."""
        if end - offset == MIN_BLOCK:  # A buffer was filled, perhaps far beyond what is wanted.
            end = offset + 1
        first = bisect_right(self._chunks, offset, key=_END)
        touched = self._chunks[first : bisect_left(self._chunks, end, key=_START)]
        if not touched:
            return []
        if self._is_read_again(touched[0], offset):
            self._begin_anew()
        _mark(self._read, touched)
        _mark(self._asked, touched)
        self._recent_groups.append(touched[-1].group)
        return touched

    def claim(self, chunks: Iterable[Chunk]) -> list[tuple[int, int]]:
        """The ranges of those that nobody has asked for. From now on they count as asked for."""
        new = [chunk for chunk in chunks if chunk.column not in self._asked.get(chunk.group, ())]
        _mark(self._asked, new)
        return list(self._ranges(new))

    def likely(self, touched: list[Chunk], offset: int, end: int, held: int) -> Iterator[Chunk]:
        """This read's columns in the row groups around, and in its own those of the last one."""
        group, columns = touched[-1].group, {chunk.column for chunk in touched}
        run = self._run_before(group)
        first = min((g for g in self._recent_groups if g in run[-_LAG:]), default=group)
        reach = sum(columns <= self._read.get(earlier, set()) for earlier in run)
        is_stream = end != touched[-1].end and end - offset != MIN_BLOCK
        if len(run) - reach > _LAG:  # They were skipped, and not just overtaken.
            first, reach = group, 0
        elif not is_stream and run.start == max(group - _MAX_RANGES, 0):
            reach = max(reach, _on_trust(reach, end - offset, held))
        usual, room = columns | self._columns_before(group), WINDOW
        for number, chunks in enumerate(self._groups[first : group + reach + 1], first):
            # The other columns share the window, and fetch their part when they are read.
            unread = usual.difference(self._read.get(number, ()))
            wanted = [chunks[column] for column in sorted(unread)]
            room -= sum(cost(*span) for span in self._ranges(wanted))
            if room < 0:
                return
            yield from (chunk for chunk in wanted if number == group or chunk.column in columns)

    def possible(self, last: Chunk, round_trip: int) -> list[Chunk]:
        """All the columns nearby, while new ones come so thick that waiting for each costs more."""
        if last.group != next(iter(self._read)):  # The later ones have that one to go by.
            return []
        chunks = self._groups[last.group]
        spans = list(self._ranges(chunks[column] for column in sorted(self._read[last.group])))
        if len(spans) < _MANY_COLUMNS:
            return []
        stride = (spans[-1][0] - spans[0][0]) // (len(spans) - 1)
        if 2 * stride > round_trip:
            return []
        ahead = min(MAX_WASTE * sum(end - start for start, end in spans), WINDOW // 2)
        start, end = max(spans[0][0], last.start - ahead), last.end + ahead
        return chunks[bisect_left(chunks, start, key=_START) : bisect_right(chunks, end, key=_END)]

    def _is_read_again(self, chunk: Chunk, offset: int) -> bool:
        """Within a row group, a reader may come back to the column that it filters by."""
        was_read = offset <= chunk.start and chunk.column in self._read.get(chunk.group, ())
        return was_read and chunk.group != self._recent_groups[-1]

    def _begin_anew(self) -> None:
        """For another pass over the file. What was fetched and not read is still held."""
        unread = ((g, asked - self._read.get(g, set())) for g, asked in self._asked.items())
        self._asked = {group: columns for group, columns in unread if columns}
        self._read.clear()
        self._recent_groups.clear()

    def _run_before(self, group: int) -> range:
        """The row groups that lead up to this one. One that is only fetched so far counts."""
        first = group
        while first - 1 in self._asked and group - first < _MAX_RANGES:
            first -= 1
        return range(first, group)

    def _columns_before(self, group: int) -> set[int]:
        """Those read in the row group before. If a filter skipped it, in the last one begun."""
        others = (columns for other, columns in reversed(self._read.items()) if other != group)
        return self._read.get(group - 1) or next(others, set())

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


def _mark(columns_by_group: dict[int, set[int]], chunks: list[Chunk]) -> None:
    for chunk in chunks:
        columns_by_group.setdefault(chunk.group, set()).add(chunk.column)


def _on_trust(run: int, size: int, held: int) -> int:
    """As in any file, a run from the start is trusted more. Columns yet to come need a share."""
    share = (WINDOW * 3 // 2 - held) // cost(0, size)
    return min(_GROUPS_ON_TRUST * (run + 1), _BYTES_ON_TRUST // size, -(-share // 8))


def cost(start: int, end: int) -> int:
    """A short range counts for more, since it takes a request and a thread."""
    return max(end - start, WINDOW // _MAX_RANGES)
