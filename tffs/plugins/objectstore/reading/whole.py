"""Reading objects whole. In a run of like ones, such as chunks, all pieces can start at once."""

from collections.abc import Callable

from tffs.plugins.objectstore.client import Client, Key
from tffs.plugins.objectstore.reading.download import TRUSTED, Download, at_one_version
from tffs.plugins.objectstore.transport.link import CONNECTIONS, MIB

_LEAST = MIB
"""Below this, one connection is nearly as quick."""
_CROWD = 4
"""So many reads at once use enough connections. More pieces would only cost both ends CPU."""
_PIECE_IN_A_CROWD = 4 * MIB


class WholeReads:
    """The last sizes only steer how an object is asked for. A wrong guess costs requests."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._last: tuple[Key | None, int] = None, 0
        self._likely = 0
        self._guesses = 0  # Each object in a run earns one, so that threads cannot all be wrong.
        self._crowd_lasts = 0  # Crowds come in waves, whose first reads see too few others.

    def read(self, key: Key) -> bytes:
        size, ticket, under_way = 0, object(), self._client.link.whole_reads
        try:
            under_way.add(ticket)
            data = at_one_version(self._client, key, self._way(key, len(under_way) - 1))
            size = len(data)
            return data
        finally:
            under_way.discard(ticket)
            self._note(key, size)

    def _way(self, key: Key, others: int) -> Callable[[Download], bytes]:
        if others >= _CROWD or self._crowd_lasts > 0:
            self._crowd_lasts = _CROWD if others >= _CROWD else self._crowd_lasts - 1
            return lambda it: it.read(0, None, at_first=_PIECE_IN_A_CROWD)
        if self._guesses > 0 and self._is_like_the_last(key):
            self._guesses -= 1
            return lambda it: it.read_about(self._likely)
        return lambda it: it.read(0, None)

    def _is_like_the_last(self, key: Key) -> bool:
        last = self._last[0]
        return bool(last and _kind(last) == _kind(key)) and self._client.link.is_latency_bound

    def _note(self, key: Key, size: int) -> None:
        (last_key, last_size), self._last = self._last, (key, size)
        most = max(size, last_size)
        is_run = key != last_key and min(size, last_size) > most * 3 // 4
        if is_run and _LEAST < most + most // 8 <= TRUSTED:
            self._likely, self._guesses = most + most // 8, min(self._guesses + 1, CONNECTIONS)
        else:
            self._guesses = 0


def _kind(key: Key) -> str:
    """The suffix, which tells chunks from the metadata beside them. In `0.12` it is a number."""
    _, dot, suffix = key.name.rpartition("/")[2].rpartition(".")
    return suffix if dot and not suffix.isdigit() else ""
