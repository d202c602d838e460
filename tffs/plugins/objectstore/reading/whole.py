"""Reading objects whole. In a run of like ones, such as chunks, all pieces can start at once."""

from tffs.plugins.objectstore.client import Client, Key
from tffs.plugins.objectstore.reading.download import TRUSTED, at_one_version
from tffs.plugins.objectstore.transport.link import CONNECTIONS, MIB

_LEAST = MIB
"""Below this, one connection is nearly as quick."""


class WholeReads:
    """The last sizes only steer how an object is asked for. A wrong guess costs requests."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._last: tuple[Key | None, int] = None, 0
        self._likely = 0
        self._guesses = 0  # Each object in a run earns one, so that threads cannot all be wrong.

    def read(self, key: Key) -> bytes:
        size = 0
        try:
            if self._guesses > 0 and self._is_like_the_last(key):
                self._guesses -= 1
                data = at_one_version(self._client, key, lambda it: it.read_about(self._likely))
            else:
                data = at_one_version(self._client, key, lambda it: it.read(0, None))
            size = len(data)
            return data
        finally:
            self._note(key, size)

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
