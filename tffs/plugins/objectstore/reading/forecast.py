"""What a reader is likely to want next, judged by the reads that it has made."""

from tffs.plugins.objectstore.reading.runs import MAX_AHEAD, MIN_BLOCK, Run
from tffs.plugins.objectstore.transport.link import MIB, Link

LARGE_READ = 32 * MIB
"""A read of this size keeps all connections busy by itself, and needs no copy."""
FIRST_RECORD, _LONGEST_RECORD = MIB, 4 * MIB
"""A record is a run that starts with a jump and a small read. It is likely as long as the last."""
MAX_WASTE = 32
"""How many times what a reader has asked for may be fetched in case it wants more."""
_NEAR_HOP, _FAR_HOP = MIB // 2, 2 * MIB
"""One connection brings about this much in the time that a new request would take."""
_JUMPS_BY_CHANCE = 4
SMALL_FILE = 8 * MIB


class Forecast:
    def __init__(self, link: Link, size: int) -> None:
        self._link, self._size = link, size
        self._jumps = self._hops = self._bytes_after_jumps = 0
        self._reads_columns = False
        self._record = 0 if link.is_crowded else FIRST_RECORD

    def forget_hops(self) -> None:
        self._hops = 0

    def note_left(self, run: Run) -> None:
        if run.likely_end:
            self._record, run.likely_end = min(run.length, _LONGEST_RECORD), 0

    def note_jump(self, old: Run, new: Run, offset: int, size: int) -> None:
        """Hopping forward time after time, as through an archive, is a run with all its gaps."""
        gap, longest = offset - old.end, _FAR_HOP if self._link.is_distant else _NEAR_HOP
        self._hops = self._hops + 1 if 0 < gap <= longest else 0
        new.length = old.length + gap if self._hops > _JUMPS_BY_CHANCE else 0
        is_record = size <= MIN_BLOCK and not (new.length or new.holds(offset))
        new.likely_end = offset + self._record if is_record else 0
        self._jumps += 1
        self._reads_columns |= size > MIN_BLOCK
        self._bytes_after_jumps += size if size > MIN_BLOCK else size // 8  # It may be a few bytes.

    def ahead_of(self, run: Run, offset: int, end: int) -> int:
        """Take note of a read, and say how far to fetch beyond it."""
        earlier, run.end = run.length, end
        run.length += end - offset
        if end - offset >= LARGE_READ or end == self._size:
            return 0
        if earlier != offset:  # A run in the middle of a file must prove that it goes on.
            # Small requests all cost much the same. A run of columns, though, soon ends.
            cheap = 0 if self._reads_columns else 4 * min(earlier, self._link.request_worth)
            return max(2 * earlier, cheap)
        return (32 if offset else 8) * end

    @property
    def wants_all(self) -> bool:
        """Whether jumping about, as in a table's columns, has cost as much as the whole would."""
        if not self._link.is_distant:  # The first jump may be all that a footer needs.
            return self._size <= min((self._jumps - 1) * self._link.request_worth, SMALL_FILE)
        lost = self._jumps * self._link.round_trip
        is_busy = self._reads_columns or self._jumps > _JUMPS_BY_CHANCE
        justified = max(MAX_WASTE * self._bytes_after_jumps, SMALL_FILE * is_busy)
        return self._size <= min(lost, justified, MAX_AHEAD)
