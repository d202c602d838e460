"""Hints to Linux that make handing the GIL from thread to thread cheaper. Elsewhere, nothing."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from functools import cache


class _Thread(threading.local):
    shared_core: int | None = None
    own_cores: set[int] | None = None  # While it is tied to the shared one.


_thread = _Thread()


def settle_worker() -> None:
    """A thread that wakes only to wait for the GIL should not push another off its core."""
    with contextlib.suppress(AttributeError, OSError):
        # The main thread's cores, since the thread that started this one may be tied to one.
        os.sched_setaffinity(0, os.sched_getaffinity(os.getpid()))
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def current_core() -> int | None:
    core = _getcpu()() if sys.platform == "linux" else -1
    return core if core >= 0 else None


@cache
def _getcpu() -> Callable[[], int]:
    import ctypes

    return ctypes.PyDLL(None).sched_getcpu  # Unlike CDLL, it keeps the GIL.


@contextlib.contextmanager
def offering(core: int | None) -> Iterator[None]:
    """Within this block, `share_core` may tie the thread to `core`."""
    outer, _thread.shared_core = _thread.shared_core, core
    try:
        yield
    finally:
        _thread.shared_core = outer
        leave_core()


def share_core() -> None:
    """Threads whose work the GIL bounds take less CPU when they share a core."""
    if _thread.shared_core is not None and _thread.own_cores is None:
        with contextlib.suppress(OSError):
            _thread.own_cores = os.sched_getaffinity(0)
            os.sched_setaffinity(0, [_thread.shared_core])


def leave_core() -> None:
    if cores := _thread.own_cores:
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, cores)
        _thread.own_cores = None
