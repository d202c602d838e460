"""What the link to a store has been seen to do, and what is therefore worth a request."""

import contextlib
import math
import os
import threading
from collections.abc import Iterator

MIB = 1 << 20
CONNECTIONS = 32
"""For large reads. One interpreter cannot take in more than they bring."""

# Seconds, and bytes a second.
_CLOUD_LATENCY = 0.02  # Assumed until less is seen. A slower link is treated as this one.
_CLOUD_RATE = 80e6  # Of one connection.
_NEAR_LATENCY = 0.004
_PIECE_SECONDS = 0.025
_CPU_PER_REQUEST = 0.0002
_COST_PER_REQUEST = 0.001  # To the client and the server together.
_MAX_PIECE = 32 * MIB
_FILES_PER_REQUEST = 10  # A connection holds three descriptors, and a copy may need two of them.


class Link:
    """It keeps the best that it has seen, since load makes a link look worse than it is."""

    def __init__(self) -> None:
        self._latency = _CLOUD_LATENCY
        self._rate = 0.0
        self.reset()

    def reset(self) -> None:
        """After a fork, nothing is under way."""
        self.lanes = threading.Semaphore(CONNECTIONS)
        """A large read takes one, whichever file it is for, and so does a column read ahead."""
        self.under_way: set[object] = set()
        self.whole_reads: set[object] = set()
        self._lane_users: dict[object, int] = {}

    @contextlib.contextmanager
    def lane(self, user: object) -> Iterator[None]:
        users, ticket = self._lane_users, object()
        try:
            users[ticket] = id(user)
            with self.lanes:
                yield
        finally:
            users.pop(ticket, None)

    @property
    def fair_share(self) -> int:
        """The lanes that each of their users can count on."""
        return max(CONNECTIONS // max(len(set(self._lane_users.values())), 1), 1)

    def observe(self, seconds: float, received: int) -> None:
        self._latency = min(self._latency, seconds)
        self._rate = max(self._rate, received / max(seconds - self._latency, seconds / 3))

    @property
    def piece(self) -> int:
        """The least that is worth a connection of its own, where others could use that too."""
        return min(max(int(self._rate * _PIECE_SECONDS), 2 * MIB), _MAX_PIECE)

    def step(self, size: int, ranges: int = 1) -> int:
        """The pieces in which to fetch a range that someone is waiting for, or one of several."""
        count = -(-size // self.piece)
        if self.is_distant:
            # With n requests it takes transfer / n + cost * n, which is least at this n.
            best = math.sqrt(size / max(self._rate, _CLOUD_RATE) / (_COST_PER_REQUEST * ranges))
            count = max(count, min(int(best), CONNECTIONS // max(len(self.under_way), 1)))
        return min(-(-size // min(count, CONNECTIONS)), _MAX_PIECE)

    def gap(self, ranges: int) -> int:
        """What is worth fetching to save a request. Far away, a few come sooner side by side."""
        requests = max(ranges + len(self.under_way), 8)
        return min(requests * MIB // 128, MIB) if self.is_distant else MIB

    @property
    def is_distant(self) -> bool:
        """Whether waiting costs enough to be worth requests that may be wasted."""
        return self._latency > _NEAR_LATENCY

    @property
    def is_latency_bound(self) -> bool:
        """Whether time goes on round trips, and not on the CPU that many requests at once take."""
        return self.is_distant and not self.is_crowded

    @property
    def is_quiet(self) -> bool:
        """Whether replies come too seldom for their threads to get in each other's way."""
        return self.is_distant and len(self.under_way) <= CONNECTIONS // 2

    @property
    def is_crowded(self) -> bool:
        return len(self.under_way) >= CONNECTIONS

    @property
    def round_trip(self) -> int:
        """The bytes that eight connections can bring while one request waits for its reply."""
        return int(self._latency * min(self._rate, _CLOUD_RATE) * 8)

    @property
    def request_worth(self) -> int:
        """The bytes that a long reply brings in the time that a short request takes."""
        return int((self._latency + _COST_PER_REQUEST) * self._rate)

    @property
    def concurrency(self) -> int:
        """Enough requests to hide the wait. More would only make threads fight for the GIL."""
        affordable = os.sysconf("SC_OPEN_MAX") // _FILES_PER_REQUEST
        return max(min(int(self._latency / _CPU_PER_REQUEST), affordable), 12)
