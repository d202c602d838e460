"""Threads take turns at the short steps of their requests.

libcurl gives up the GIL around each line of a reply's head, and each 16 KiB of its body. Threads
that did so side by side would spend much of their time on handing it over. A turn guards no data.
"""

import threading
from time import monotonic

# Seconds.
_LONGEST_WAIT = 0.1
"""Then the turn is taken over, so that no finalizer, Ctrl-C or fork can block the others."""
_SLOW_TURN = 0.02
_PAUSE = 1.0
"""Two slow turns in a row mean that other code wants the GIL, and a second queue only hurts."""

_turn = threading.Lock()
_paused_until = 0.0
_was_slow = False


def take() -> float | None:
    """Returns when the turn began, or None if there are no turns for now."""
    if monotonic() < _paused_until:
        return None
    _turn.acquire(True, _LONGEST_WAIT)
    return monotonic()


def end(began: float) -> None:
    global _paused_until, _was_slow
    is_slow = monotonic() - began > _SLOW_TURN
    if is_slow and _was_slow:
        _paused_until = monotonic() + _PAUSE
    _was_slow = is_slow
    try:
        _turn.release()
    except RuntimeError:  # It was taken over, and has ended.
        return
