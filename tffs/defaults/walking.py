"""Listing the directories of a walk several at a time, where each listing is a round trip.

A walk shows what its caller changes on the way. So a listing that came early is used only while
the caller has been too quick to make a request.
"""

from collections.abc import Callable, Iterable
from itertools import islice
from time import monotonic

from tffs import parallel
from tffs.defaults.declare import FullOps

AT_ONCE = 16
"""Each listing is held whole until its turn."""
_LONGEST_ROUND_TRIP = 0.02  # Seconds. A listing that takes more may just be long.


class Lookahead[R]:
    def __init__(self, ops: FullOps, list_one: Callable[[str], R]) -> None:
        self._list_one = list_one
        self._limit = min(ops.concurrency, AT_ONCE) if "flat_names" in ops.traits else 1
        self._early: dict[str, R | OSError] = {}
        self._width, self._round_trip, self._left_at = 1, _LONGEST_ROUND_TRIP, 0.0

    def listing(self, directory: str, upcoming: Iterable[str]) -> R:
        """`upcoming` are sure to be asked for, in that order. An error waits for its turn."""
        if monotonic() - self._left_at < self._round_trip / 8:
            self._width = min(4 * self._width, self._limit)
        else:
            self._width, self._early = 1, {}
        if directory not in self._early:
            others = (name for name in islice(upcoming, self._width - 1) if name not in self._early)
            batch = [directory, *others]
            results = parallel.collect(self._attempt, batch, self._width)
            self._early.update(zip(batch, results, strict=True))
        self._left_at = monotonic()
        if isinstance(result := self._early.pop(directory), OSError):
            raise result
        return result

    def _attempt(self, directory: str) -> R | OSError:
        start = monotonic()
        try:
            return self._list_one(directory)
        except OSError as error:
            return error
        finally:
            self._round_trip = min(self._round_trip, monotonic() - start)
