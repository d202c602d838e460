"""The one thread pool.

Whoever waits for a task that has not started runs it, so nested bulk calls cannot deadlock, and
work still finishes where no thread can start. `concurrent.futures` does neither: it refuses work
once the interpreter begins to exit, which is when open writers must finish their uploads.

A traceback keeps its frames alive. Frames here let go of whatever holds an error, since that
cycle would keep large buffers until the next garbage collection.
"""

import _thread
import contextlib
import errno
import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from queue import SimpleQueue
from typing import Any

from tffs import scheduling
from tffs.errors import from_errno

MAX_THREADS = 256
_DESCRIPTORS_PER_THREAD = 5


class _Running(threading.local):
    task: Task[Any] | None = None


_running = _Running()


class Task[R]:
    """A call that starts in the background at once."""

    def __init__(self, function: Callable[..., R], *args: object, start: bool = True) -> None:
        self._call: Callable[[], R] | None = partial(function, *args)
        self._parent = _running.task
        self._pool = _pool
        self._claim: dict[str, object] = {}
        self._unfinished = threading.Lock()
        self._unfinished.acquire()
        self._value: R
        self.error: BaseException | None = None
        self.cancelled = False
        self.done = False
        if start:
            _pool.submit(self)

    def run(self) -> None:
        ticket, outer = object(), _running.task
        try:
            # Unlike a lock, this claim shows who won it even if Ctrl-C lands right after it.
            if self._claim.setdefault("by", ticket) is not ticket:
                return
            _running.task = self
            if self.cancelled or self._call is None:
                self.error = _cancellation()
            else:
                self._value = self._call()
        except BaseException as error:
            if self._claim["by"] is ticket:
                self.error = error
            if not isinstance(error, Exception) and _is_main_thread():
                raise
        finally:
            if self._claim["by"] is ticket:
                _running.task, self._call, self.done = outer, None, True
                self._unfinished.release()
            del self

    def wait(self) -> None:
        if self.done:
            return
        if self._pool is not _pool or (self._claim and sys.is_finalizing()):
            # It belongs to the parent of this process, or to a thread that will never wake.
            self.error, self.cancelled, self.done = _cancellation(), True, True
            return
        try:
            self.run()
            with self._unfinished:
                pass
        finally:
            del self

    def ends_within(self, seconds: float) -> bool:
        if not self.done and self._unfinished.acquire(timeout=seconds):
            self._unfinished.release()
        return self.done

    def result(self) -> R:
        try:
            self.wait()
            if self.error:
                raise self.error
            return self._value
        finally:
            del self


def is_cancelled() -> bool:
    """Whether the task that this thread runs, or one that started it, is no longer wanted."""
    task = _running.task
    while task and not task.cancelled:
        task = task._parent
    return task is not None


def check_cancelled() -> None:
    """Long work calls this wherever it is safe to stop."""
    if is_cancelled():
        raise _cancellation()


def cancel(tasks: Iterable[Task[Any]]) -> None:
    """Stop tasks, and return once none of them runs."""
    tasks = list(tasks)
    for task in tasks:
        task.cancelled = True
    for task in tasks:
        task.wait()
        if isinstance(task.error, OSError) and task.error.errno == errno.ECANCELED:
            task.error.__traceback__ = None


@contextlib.contextmanager
def shielded() -> Iterator[None]:
    """Nothing in this block, or started from it, is cancelled with the task around it."""
    outer, _running.task = _running.task, None
    try:
        yield
    finally:
        _running.task = outer


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _cancellation() -> OSError:
    return from_errno(errno.ECANCELED, None)


def each[T](
    function: Callable[[T], object], items: Iterable[T], limit: int, *, may_share_core: bool = False
) -> None:
    """Call `function` on each item, `limit` at a time. The first error stops the rest.

    With `may_share_core`, threads that make small requests are tied to one core. It is not for
    work that goes on to other people's code, whose threads would inherit the tie.
    """
    if limit <= 1:
        for item in items:
            function(item)
    else:
        _Crew(function, items, limit, may_share_core).run()


def collect[T, R](
    function: Callable[[T], R], items: Iterable[T], limit: int, *, may_share_core: bool = False
) -> list[R]:
    """Like `each`, and return the results in the order of the items."""
    results: list[Any] = list(items)
    if limit <= 1 or len(results) <= 1:
        return [function(item) for item in results]

    def replace(index: int) -> None:
        results[index] = function(results[index])

    each(replace, range(len(results)), min(limit, len(results)), may_share_core=may_share_core)
    return results


class _Crew[T]:
    """The caller and its helpers, who take items from one iterator."""

    def __init__(
        self, function: Callable[[T], object], items: Iterable[T], limit: int, may_share_core: bool
    ) -> None:
        self._core = scheduling.current_core() if may_share_core else None
        self._function, self._items, self._limit = function, iter(items), limit
        self._lock = threading.RLock()
        self._helpers: list[Task[None]] = []
        self._errors: list[BaseException] = []
        self._is_stopped = False

    def run(self) -> None:
        try:
            self._work()
            for helper in self._helpers:
                helper.wait()
        except BaseException as interrupt:
            self._stop(interrupt)
        if self._is_stopped:
            with self._lock:
                helpers = list(self._helpers)
            try:
                cancel(helpers)
                raise self._errors[0]
            finally:
                self._errors.clear()

    def _help(self) -> None:
        with scheduling.offering(None if _is_main_thread() else self._core):
            self._work()

    def _work(self) -> None:
        try:
            while taken := self._take():
                self._function(*taken)
        except BaseException as error:
            self._stop(error)

    def _stop(self, error: BaseException) -> None:
        # An interrupt outranks the cancellations and errors around it.
        self._errors.insert(len(self._errors) if isinstance(error, Exception) else 0, error)
        self._is_stopped = True
        for helper in self._helpers:
            helper.cancelled = True
        with contextlib.suppress(RuntimeError):  # Ctrl-C can land just before a `with` takes hold.
            self._lock.release()

    def _take(self) -> tuple[T] | None:
        with self._lock:
            for item in () if self._is_stopped else self._items:
                check_cancelled()
                if len(self._helpers) + 1 < self._limit:
                    # Listed before it starts, so that Ctrl-C cannot leave one running unseen.
                    self._helpers.append(Task(self._help, start=False))
                    _pool.submit(self._helpers[-1])
                return (item,)
        return None


class _Pool:
    """It has no lock, which Ctrl-C or a finalizer could find or leave held."""

    def __init__(self) -> None:
        self._queue: SimpleQueue[Task[Any]] = SimpleQueue()
        self._idle: list[None] = []  # One item for each thread with nothing to do.
        self._started = itertools.count()

    def submit(self, task: Task[Any]) -> None:
        self._queue.put(task)
        try:
            self._idle.pop()
        except IndexError:
            if next(self._started) < _most_threads():
                with contextlib.suppress(RuntimeError):  # None start while the interpreter exits.
                    # Thread.start would wait, and can turn Ctrl-C into a RuntimeError.
                    _thread.start_new_thread(self._serve, ())

    def _serve(self) -> None:
        scheduling.settle_worker()
        while True:
            self._queue.get().run()
            self._idle.append(None)


def _most_threads() -> int:
    """Nested bulk calls can keep all of them busy, each with a connection and a file."""
    return min(MAX_THREADS, max(os.sysconf("SC_OPEN_MAX") // _DESCRIPTORS_PER_THREAD, 16))


def _renew_pool() -> None:
    global _pool
    _pool = _Pool()


_pool = _Pool()
os.register_at_fork(after_in_child=_renew_pool)
