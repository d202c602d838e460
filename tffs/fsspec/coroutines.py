"""The coroutines that zarr and others await on a filesystem whose `async_impl` is true.

They run on tffs's pool: asyncio's own has too few threads to hide a network's delay.
"""

import threading
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from tffs import parallel

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Future

_WAVE_SECONDS = 0.008
"""Less than a request to a cloud takes. A result waits for others at most twice this long."""


class _Wave:
    """Calls that begin together. Those that end quickly are handed to their event loop together.

    A loop that woke for each would fight for the GIL with the threads that make the others.
    """

    def __init__(self, loop: AbstractEventLoop, filesystem_id: int) -> None:
        self.loop, self.filesystem_id, self.is_open = loop, filesystem_id, True
        self._running: set[Future[Any]] = set()
        self._finished: deque[tuple[Future[Any], Callable[[Any], None], object]] = deque()
        self._deadline = loop.call_later(_WAVE_SECONDS, self._extend_or_deliver)

    def start(self, call: Callable[[], object]) -> Future[Any]:
        future = self.loop.create_future()
        self._running.add(future)
        parallel.Task(self._run, future, call)
        return future

    def _run(self, future: Future[Any], call: Callable[[], object]) -> None:
        try:
            if not future.cancelled():
                self._finished.append((future, future.set_result, call()))
        except BaseException as error:
            self._finished.append((future, future.set_exception, error))
        self._running.remove(future)
        if not (self.is_open and self._running):
            self.loop.call_soon_threadsafe(self._deliver)

    def _extend_or_deliver(self) -> None:
        """If some calls have ended, the others probably wait only for the CPU."""
        if self._finished and self._running:
            self._deadline = self.loop.call_later(_WAVE_SECONDS, self._deliver)
        else:
            self._deliver()

    def _deliver(self) -> None:
        self.is_open = False  # First, so that a call that ends too late for this wakes the loop.
        self._deadline.cancel()
        while self._finished:
            future, settle, outcome = self._finished.popleft()
            if not future.cancelled():
                settle(outcome)


class _Thread(threading.local):
    wave: _Wave | None = None


_thread = _Thread()


def _wave_for(filesystem: object) -> _Wave:
    """A quick filesystem never waits for a slow one."""
    import asyncio  # Whoever awaits has imported it already.

    loop, wave = asyncio.get_running_loop(), _thread.wave
    if not (wave and wave.is_open and (wave.loop, wave.filesystem_id) == (loop, id(filesystem))):
        wave = _thread.wave = _Wave(loop, id(filesystem))
    return wave


def _in_thread(method: str) -> Callable[..., Awaitable[Any]]:
    async def call(self: object, *args: Any, **kwargs: Any) -> Any:
        return await _wave_for(self).start(partial(getattr(self, method), *args, **kwargs))

    return call


class Coroutines:
    """`await fs._cat_file(...)` is `fs.cat_file(...)`, and so on."""

    batch_size = None
    """How many coroutines fsspec's caches run at once. None leaves that to them."""
    walk: Callable[..., Iterator[Any]]

    async def _walk(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        steps = self.walk(*args, **kwargs)
        while step := await _wave_for(self).start(partial(next, steps, None)):
            yield step


for _method in (
    *("info", "exists", "isdir", "isfile", "size", "sizes", "ls", "find", "glob", "du"),
    *("expand_path", "cat", "cat_file", "cat_ranges", "pipe", "pipe_file", "touch"),
    *("copy", "cp_file", "mv", "get", "get_file", "put", "put_file"),
    *("mkdir", "makedirs", "rm", "rm_file", "rmdir"),
):
    setattr(Coroutines, f"_{_method}", _in_thread(_method))
