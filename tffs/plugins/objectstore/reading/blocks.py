"""A range of an object that is in memory, or on its way."""

from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue

from tffs import buffers, parallel
from tffs.ops import FILE, Stat
from tffs.plugins.objectstore import background
from tffs.plugins.objectstore.reading.download import Download

TAIL = 64 * 1024


class Block:
    is_awaited = False
    """Once a read has taken it, another thread's jump must not stop it."""

    def __init__(self, start: int, end: int, content: bytes | parallel.Task[bytes]) -> None:
        self.start, self.end, self.content = start, end, content

    @classmethod
    def fetched(
        cls, download: Download, start: int, end: int, *, now: bool = True, in_lane: bool = False
    ) -> Block:
        """Unless it is fetched `now`, whoever first wants its bytes makes the request."""
        fill = partial(download.fetch, start, in_lane=in_lane)
        fetch = partial(buffers.filled, end - start, fill, clear=False)
        return cls(start, end, background.ahead(fetch, start=now))

    def view(self, until: int | None = None) -> memoryview | None:
        """Its bytes, at least up to that offset. If None, fetching failed: ask for them again."""
        if not isinstance(content := self.content, bytes):
            content.wait()
            if content.error:
                return None
            self.content = content = content.result()
        return memoryview(content)

    def drop(self) -> None:
        """The head of a file is left to arrive, since stopping it would cost a connection."""
        if self.start and not (self.is_awaited or isinstance(content := self.content, bytes)):
            content.cancelled = True


def fetched_in_steps(
    download: Download, start: int, end: int, step: int, *, in_lane: bool = False
) -> list[Block]:
    starts = range(start, end, step)
    return [Block.fetched(download, at, min(at + step, end), in_lane=in_lane) for at in starts]


class Head(Block):
    """The start of an object, whose first bytes can be read while the rest is on its way."""

    def __init__(self, download: Download, limit: int) -> None:
        """Returns once the size is known, so that a read further on need not wait either."""
        self._arrived: memoryview | None = memoryview(b"")  # None once the request has ended.
        self._news: SimpleQueue[None] = SimpleQueue()  # Ctrl-C can leave an Event's lock held.
        self._task = background.ahead(partial(self._fetch, download, limit))
        try:
            self._wait_for(1)
            again = partial(download.read, 0, limit)
            content = self._task if download.stat else background.answer(self._task, again)
        except BaseException:
            self._task.cancelled = True
            raise
        super().__init__(0, min((download.stat or FILE).size, limit), content)

    def view(self, until: int | None = None) -> memoryview | None:
        if until and until < self.end and not self._task.done and (view := self._wait_for(until)):
            return view
        return super().view()

    def _fetch(self, download: Download, limit: int) -> bytes:
        try:
            return download.read(0, limit, self._tell)
        finally:
            self._tell(None)

    def _tell(self, arrived: memoryview | None) -> None:
        self._arrived = arrived
        self._news.put(None)

    def _wait_for(self, count: int) -> memoryview | None:
        # An exit cancels the task with no word of it.
        while (view := self._arrived) is not None and len(view) < count and not self._task.done:
            parallel.check_cancelled()
            try:
                self._news.get(timeout=0.2)
            except Empty:
                self._task.run()  # In case no thread is free.
        self._news.put(None)  # Another thread may be waiting too.
        return view if view and len(view) >= count else None


class Tail(Block):
    """The end of an object, asked for before its size and version are known."""

    def __init__(
        self, download: Download, size: int, on_arrival: Callable[[bytes], None] | None = None
    ) -> None:
        """The download is its own, so that it cannot decide which version the reader sees."""

        def fetch() -> bytes:
            data = download.read(-size, None)
            if on_arrival:
                on_arrival(data)
            return data

        super().__init__(0, 0, background.ahead(fetch))
        self._download, self._size = download, size
        self._version: str | None = None

    def of(self, stat: Stat) -> Tail:
        self.start, self.end, self._version = stat.size - self._size, stat.size, stat.version
        return self

    def view(self, until: int | None = None) -> memoryview | None:
        view, stat = super().view(), self._download.stat
        return view if stat and (stat.version, stat.size) == (self._version, self.end) else None
