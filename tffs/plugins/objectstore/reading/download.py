"""Fetching bytes of one version of an object: in parallel, and resumed after a cut."""

import contextlib
import re
from collections.abc import Callable, Sequence
from functools import partial

from tffs import parallel
from tffs.buffers import Blank, filled, mapped_in
from tffs.errors import Code, code_of, from_status
from tffs.ops import Span, Stat
from tffs.plugins.objectstore.client import Client, Key
from tffs.plugins.objectstore.reading.spans import Sieve, Wanted, coalesce, is_empty
from tffs.plugins.objectstore.retry import Budget
from tffs.plugins.objectstore.transport.http import Sink
from tffs.plugins.objectstore.transport.link import CONNECTIONS, MIB

type Buffer = memoryview | Sieve

LARGE_PIECE = 2 * MIB
TRUSTED = 64 * MIB
"""The most that is allocated before a reply has told the size."""
_CONTENT_RANGE = re.compile(r"bytes (-?\d+)-(-?\d+)/(\d+)")


def extent(content_range: str | None, length: str | None) -> tuple[int, int, int] | None:
    """The start and end of the bytes in a reply to GET, and the size of the whole object."""
    if found := _CONTENT_RANGE.fullmatch(content_range or ""):
        first, last, size = map(int, found.groups())
        return (first, last + 1, size) if size else (0, 0, 0)
    return (0, int(length), int(length)) if length and not content_range else None


class Download:
    """The first reply fixes the version. Any other version after that is ABORTED."""

    def __init__(self, client: Client, key: Key, stat: Stat | None = None) -> None:
        self._client, self.key, self._link = client, key, client.link
        self._pinned = {"stat": stat} if stat else {}
        self.ranges = 0
        """How many have been asked for."""

    @property
    def stat(self) -> Stat | None:
        return self._pinned.get("stat")

    def fill(self, offset: int, buffer: memoryview, one_of: int = 1) -> int:
        """Fetch a range, `one_of` so many at once, as far as the object goes. Returns the count."""
        step = self._link.step(len(buffer), one_of)
        pieces = [(offset + at, buffer[at : at + step]) for at in range(0, len(buffer), step)]
        return sum(parallel.collect(lambda piece: self.fetch(*piece), pieces, CONNECTIONS))

    def fetch(self, offset: int, buffer: memoryview, in_lane: bool = False) -> int:
        """Like `fill`, on one connection."""
        in_lane = in_lane or len(buffer) >= LARGE_PIECE
        with self._link.lane(self) if in_lane else contextlib.nullcontext():
            parallel.check_cancelled()
            return self._transfer(
                offset,
                offset + len(buffer),
                lambda size, start, end: mapped_in(buffer[: end - start]),
            )

    def read(
        self,
        start: int,
        end: int | None,
        on_arrival: Sink | None = None,
        *,
        one_of: int = 1,
        at_first: int = 0,
    ) -> bytes:
        """`content[start:end]`. The first reply tells the size, and the rest starts right then.

        `on_arrival` is shown that reply's bytes so far, each time that more come. It asks for
        `at_first` bytes, if that is more than a piece.
        """
        if is_empty(start, end):
            return b""
        piece = max(self._link.piece, at_first)
        if start < -piece:
            size = self._pin(self._client.stat(self.key)).size
            return self.read(*slice(start, end).indices(size)[:2], one_of=one_of)
        if start > 0 and end is not None and 0 < end - start <= TRUSTED:
            return self._read_known(start, end, one_of)
        holder: Blank | None = None
        rest: list[parallel.Task[int]] = []
        wanted = slice(start, end)
        length = 0

        def allocate(size: int, first: int, last: int) -> memoryview:
            nonlocal holder, length
            length = max(wanted.indices(size)[1] - first, 0)
            holder = Blank(max(length, last - first), clear=False)
            buffer = holder.getbuffer()
            if length > last - first:
                rest.append(parallel.Task(self.fill, last, buffer[last - first :], one_of))
            return mapped_in(buffer[: last - first])

        stop = start + piece if end is None or end < 0 else min(end, start + piece)
        try:
            self._transfer(start, stop, allocate, on_arrival)
            for task in rest:
                task.result()
        except BaseException:
            parallel.cancel(rest)
            raise
        return holder.first(length) if holder else b""

    def read_about(self, likely: int) -> bytes:
        """The whole object, which is thought to have at most `likely` bytes."""
        head = self._read_known(0, likely)

        def complete(buffer: memoryview) -> int:
            buffer[:likely] = head
            return likely + self.fill(likely, buffer[likely:])

        size = self.stat.size if self.stat else 0
        return filled(size, complete, clear=False) if size > likely else head

    def _read_known(self, start: int, end: int, one_of: int = 1) -> bytes:
        """Whoever names a range in the middle knows the object, so all pieces start at once."""
        data = filled(end - start, partial(self.fill, start, one_of=one_of), clear=False)
        size = self.stat.size if self.stat else 0
        if len(data) != max(min(end, size) - start, 0):  # A shorter version refused a piece.
            raise self._changed()
        return data

    def read_spans(self, spans: Sequence[Span]) -> list[bytes]:
        results = [b""] * len(spans)
        groups = coalesce(spans, self._link.piece, self._link.gap(len(spans)))
        at_once = min(len(groups), self._link.concurrency)

        def read_group(group: list[Wanted] | int) -> None:
            if isinstance(group, int):
                results[group] = self.read(*spans[group], one_of=at_once)
                return
            sieve = Sieve(group)
            self._transfer(sieve.start, sieve.end, lambda size, start, end: sieve)
            for position, data in sieve.finish().items():
                results[position] = data

        parallel.each(read_group, groups, at_once)
        return results

    def _transfer(
        self,
        start: int,
        end: int,
        place: Callable[[int, int, int], Buffer],
        on_arrival: Sink | None = None,
    ) -> int:
        """Fetch a range, or if `start` is negative a suffix. Returns the count.

        `place` is told the object's size and the range that the server gives, once, and returns
        the buffer for it.
        """
        buffer: Buffer | None = None
        done = 0
        self.ranges += 1

        def write(data: memoryview) -> None:
            nonlocal done
            buffer[done : done + len(data)] = data  # type: ignore[index]
            done += len(data)
            if on_arrival and isinstance(buffer, memoryview):
                on_arrival(buffer[:done])

        def receive(stat: Stat, first: int, last: int) -> Sink:
            nonlocal buffer, start, end
            size = self._pin(stat).size
            if buffer is None:
                start, end = (max(size + start, 0), size) if start < 0 else (start, min(end, size))
                start = min(start, end)
            if (first, last) != (start + done, end):
                cause = f"asked for bytes {start + done} to {end}, but got {first} to {last}"
                raise from_status(Code.UNKNOWN, cause, str(self.key))
            if buffer is None:
                buffer = place(size, start, end)
            return write

        budget = Budget()
        while True:
            before = done
            byte_range = f"bytes={start}" if start < 0 else f"bytes={start + done}-{end - 1}"
            try:
                self._client.get(self.key, byte_range, receive)
                if buffer is not None and done == end - start:
                    return done
                raise from_status(Code.UNAVAILABLE, "the reply ended early", str(self.key))
            except OSError as error:
                if code_of(error) is Code.OUT_OF_RANGE:
                    if self.stat and max(start, 0) < self.stat.size:
                        raise self._changed() from None
                    return 0
                if buffer is not None and done == end - start:
                    return done
                if done > before:
                    budget = Budget()
                budget.spend(error)

    def _pin(self, stat: Stat) -> Stat:
        pinned = self._pinned.setdefault("stat", stat)  # Atomic, where replies race.
        if (stat.version, stat.size) != (pinned.version, pinned.size):
            raise self._changed()
        return pinned

    def _changed(self) -> OSError:
        return from_status(Code.ABORTED, "the object changed while it was read", str(self.key))


def at_one_version[R](client: Client, key: Key, read: Callable[[Download], R]) -> R:
    """A read with no open file can start again if the object is replaced under it."""
    for _ in range(2):
        try:
            return read(Download(client, key))
        except OSError as error:
            if code_of(error) is not Code.ABORTED:
                raise
    return read(Download(client, key))
