"""Leaving the interpreter: after every exit handler, and while threads can still run."""

import atexit
import math
import os
import signal
import sys
import time
from collections.abc import Callable

from tffs.abi._native import lib

PATIENCE = 5.0
"""Seconds to wait for a daemon thread that is in the middle of a call."""

before_gate_closes: list[Callable[[], object]] = []
"""Steps for which a host may still call Python."""
exported: list[Callable[[], object]] = []
"""Steps that release what a host still holds. They may use loaded plugins."""
loaded: list[Callable[[], object]] = []
"""Steps that clean up loaded plugins."""


def wait_until(is_done: Callable[[], bool], patience: float = PATIENCE) -> bool:
    deadline = time.monotonic() + patience
    while not is_done() and time.monotonic() < deadline:
        time.sleep(0.002)
    return is_done()


def _shut_down() -> None:
    _run(before_gate_closes)
    lib.tffs_close_gate()
    # Python would kill a foreign thread that outstays it, and the host would crash or wait forever.
    wait_until(lambda: lib.tffs_calls_inside(lib.TFFS_FOREIGN_THREAD) <= 0, math.inf)
    wait_until(lambda: lib.tffs_calls_inside(lib.TFFS_PYTHON_THREAD) <= 0)
    _run(exported + loaded)


def _run(steps: list[Callable[[], object]]) -> None:
    for step in steps:
        try:
            step()
        except Exception as error:  # The later steps are what keeps the exit from crashing.
            sys.excepthook(type(error), error, error.__traceback__)


class _AfterExitHandlers:
    """atexit drops its handlers once all have run, so any of them may still use a plugin."""

    _is_exiting = False  # multiprocessing drops them in a child without running them.

    def __call__(self) -> None:
        self._is_exiting = True

    def __del__(self) -> None:
        try:
            if self._is_exiting:
                _shut_down()
        except KeyboardInterrupt:
            os._exit(128 + signal.SIGINT)


atexit.register(_AfterExitHandlers())
