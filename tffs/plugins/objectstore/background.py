"""Requests that are made ahead of need, and may be dropped without waiting for them."""

import atexit
import weakref
from collections.abc import Callable
from typing import Any

from tffs import parallel

_tasks: weakref.WeakSet[parallel.Task[Any]] = weakref.WeakSet()


def ahead[R](request: Callable[[], R], *, start: bool = True) -> parallel.Task[R]:
    """It outlives the task that asks for it. Without `start`, whoever waits for it makes it."""
    with parallel.shielded():
        task = parallel.Task(request, start=start)
    _tasks.add(task)
    return task


def answer[R](task: parallel.Task[R], request: Callable[[], R]) -> R:
    """An exit or a fork stops a task that may still be needed. Then `request` is made here."""
    try:
        task.wait()
        return request() if task.cancelled else task.result()
    finally:
        del task  # It holds its error, whose traceback would hold it.


@atexit.register
def _stop_all() -> None:
    """None of our threads may be inside libcurl when the process ends."""
    parallel.cancel(_tasks.copy())
