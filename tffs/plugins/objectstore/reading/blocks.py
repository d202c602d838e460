"""A range of an object that is in memory, or on its way."""

from functools import partial

from tffs import buffers, parallel
from tffs.ops import Stat
from tffs.plugins.objectstore import background
from tffs.plugins.objectstore.reading.download import Download

TAIL = 64 * 1024


class Block:
    def __init__(self, start: int, end: int, content: bytes | parallel.Task[bytes]) -> None:
        self.start, self.end, self.content = start, end, content

    @classmethod
    def fetched(
        cls, download: Download, start: int, end: int, *, now: bool = True, in_lane: bool = False
    ) -> Block:
        """Unless it is fetched `now`, whoever first wants its bytes makes the request."""
        fetch = partial(
            buffers.filled, end - start, partial(download.fetch, start, in_lane=in_lane)
        )
        return cls(start, end, background.ahead(fetch, start=now))

    def view(self) -> memoryview | None:
        """None if fetching failed: whoever needs the bytes then asks for them again."""
        if not isinstance(content := self.content, bytes):
            content.wait()
            if content.error:
                return None
            self.content = content = content.result()
        return memoryview(content)

    def drop(self) -> None:
        """The head of a file is left to arrive, since stopping it would cost a connection."""
        if self.start and not isinstance(content := self.content, bytes):
            content.cancelled = True


class Tail(Block):
    """The end of an object, asked for before its size and version are known."""

    def __init__(self, download: Download) -> None:
        """The download is its own, so that it cannot decide which version the reader sees."""
        super().__init__(0, 0, background.ahead(partial(download.read, -TAIL, None)))
        self._download = download
        self._version: str | None = None

    def of(self, stat: Stat) -> Tail:
        self.start, self.end, self._version = stat.size - TAIL, stat.size, stat.version
        return self

    def view(self) -> memoryview | None:
        view, stat = super().view(), self._download.stat
        return view if stat and (stat.version, stat.size) == (self._version, self.end) else None
