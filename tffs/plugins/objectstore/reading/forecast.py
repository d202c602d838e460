"""What a reader is likely to want next, judged by the reads that it has made."""

from tffs.plugins.objectstore.transport.link import MIB, Link

MAX_AHEAD = 64 * MIB
LARGE_READ = 32 * MIB
"""A read of this size keeps all connections busy by itself, and needs no copy."""
MIN_BLOCK = 64 * 1024
"""A file's buffer asks for this much, however little its own reader wants."""
_MAX_SKIP = 256 * 1024
_MAX_WASTE = 32
_NEAR_HOP, _FAR_HOP = MIB // 2, 2 * MIB
"""One connection brings about this much in the time that a new request would take."""
_HOPS_BY_CHANCE = 4
_SMALL_FILE = 8 * MIB
FIRST_RECORD, _LONGEST_RECORD = MIB, 4 * MIB


class Forecast:
    def __init__(self, link: Link, size: int) -> None:
        self._link, self._size = link, size
        self._run_length = self._run_end = 0
        self._jumps = self._hops = self._bytes_after_jumps = 0
        self._reads_columns = False
        self._record = FIRST_RECORD if link.is_latency_bound else 0
        self.record_end = 0
        """Where this run will end, if it is a record like the last: a jump, then small reads."""

    def is_jump(self, offset: int) -> bool:
        """Skipping forward a little continues a run, but only bytes that were read lengthen it."""
        return not self._run_end <= offset <= self._run_end + (_MAX_SKIP if self._run_end else 0)

    def forget_hops(self) -> None:
        self._hops = 0

    def ahead_of(self, offset: int, end: int) -> int:
        """Take note of a read, and say how far to fetch beyond it."""
        if self.is_jump(offset):
            if self.record_end:
                self._record = min(self._run_length, _LONGEST_RECORD)
            self._note_jump(offset - self._run_end, end - offset)
            is_record = self._link.is_distant and end - offset <= MIN_BLOCK and not self._run_length
            self.record_end = offset + self._record if is_record else 0
        earlier, self._run_end = self._run_length, end
        self._run_length += end - offset
        if end - offset >= LARGE_READ:
            return 0
        if earlier != offset:  # A run in the middle of a file must prove that it goes on.
            # Small requests all cost much the same. A run of columns, though, soon ends.
            cheap = 0 if self._reads_columns else 4 * min(earlier, self._link.request_worth)
            return min(max(2 * earlier, cheap), MAX_AHEAD)
        return min((32 if offset else 8) * end, MAX_AHEAD)

    @property
    def wants_all(self) -> bool:
        """Whether jumping about, as in a table's columns, has cost as much as the whole would."""
        if not self._link.is_distant:  # The first jump may be all that a footer needs.
            return self._size <= min((self._jumps - 1) * self._link.request_worth, _SMALL_FILE)
        lost = self._jumps * self._link.round_trip
        justified = max(_MAX_WASTE * self._bytes_after_jumps, _SMALL_FILE * self._reads_columns)
        return self._size <= min(lost, justified, MAX_AHEAD)

    def _note_jump(self, gap: int, size: int) -> None:
        """Hopping forward time after time, as through an archive, is a run with all its gaps."""
        longest = _FAR_HOP if self._link.is_distant else _NEAR_HOP
        self._hops = self._hops + 1 if 0 < gap <= longest else 0
        self._run_length = self._run_length + gap if self._hops > _HOPS_BY_CHANCE else 0
        self._jumps += 1
        self._reads_columns |= size > MIN_BLOCK
        self._bytes_after_jumps += size if size > MIN_BLOCK else size // 8  # It may be a few bytes.
