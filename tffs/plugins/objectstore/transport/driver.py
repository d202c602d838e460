"""Moving one libcurl transfer along, on the thread that waits for it."""

import select
from collections.abc import Callable
from functools import partial
from time import monotonic

import pycurl

from tffs import scheduling
from tffs.plugins.objectstore.transport import turns

_LONGEST_WAIT_MS = 200
# Lengths of replies.
_MANY_CALLBACKS = 64 * 1024
"""libcurl takes the GIL for each 16 KiB, so such replies get in each other's way, however few."""
_FOR_ANY_CORE = 1 << 20
_SIDE_BY_SIDE = 4 << 20
"""These are parts of large reads, which should be free to use all cores."""
_EVENTS = {
    pycurl.POLL_NONE: 0,
    pycurl.POLL_IN: select.POLLIN,
    pycurl.POLL_OUT: select.POLLOUT,
    pycurl.POLL_INOUT: select.POLLIN | select.POLLOUT,
}
_TIMER = (pycurl.SOCKET_TIMEOUT, 0)


class Driver:
    """It keeps the connection between transfers."""

    def __init__(self, curl: pycurl.Curl) -> None:
        self._curl, self._multi, self._poller = curl, pycurl.CurlMulti(), select.poll()
        self._sockets: dict[int, int] = {}
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, partial(_watch, self._poller, self._sockets))
        self._is_connected = self._takes_turns = False
        self._turn: float | None = None

    def run(self, check: Callable[[float], None], is_brief: bool, is_quiet: bool) -> None:
        """`check` is told for how long nothing has moved, and may raise to give up."""
        ready, moved_at, sent = [_TIMER], monotonic(), 0
        is_brief = is_brief and self._is_connected  # A TLS handshake is not.
        # With few rivals a turn saves nothing, and behind an event loop's use of the GIL it costs.
        self._takes_turns = is_brief and not is_quiet
        if is_brief:
            scheduling.share_core()
        else:
            scheduling.leave_core()
        check(0)
        while self._step(ready):
            due = self._multi.timeout()
            if ready := self._poller.poll(due if 0 <= due < _LONGEST_WAIT_MS else _LONGEST_WAIT_MS):
                moved_at = monotonic()
            else:
                # A socket that drains slowly has room long before poll says so.
                ready = [_TIMER, *self._sockets.items()]
                if sent != (sent := self._curl.getinfo(pycurl.SIZE_UPLOAD_T)):
                    moved_at = monotonic()
            check(monotonic() - moved_at)
        self._is_connected = True

    def expect(self, length: int) -> None:
        """A reply has told its length."""
        if length > _FOR_ANY_CORE:
            scheduling.leave_core()
        if length >= _SIDE_BY_SIDE:
            self._takes_turns = False
            self._end_turn()
        elif length > _MANY_CALLBACKS and not self._takes_turns:
            self._takes_turns, self._turn = True, turns.take()

    def close(self) -> None:
        self._multi.close()
        self._curl.close()

    def _step(self, ready: list[tuple[int, int]]) -> bool:
        """Whether there is more to do."""
        multi = self._multi
        try:
            self._turn = turns.take() if self._takes_turns else None
            if self._curl not in multi:
                multi.add_handle(self._curl)
            for socket, _ in ready:
                if not multi.socket_action(socket, 0)[1]:
                    for _, number, message in multi.info_read()[2]:
                        raise pycurl.error(number, message)
                    multi.remove_handle(self._curl)
                    return False
            return True
        finally:
            self._end_turn()

    def _end_turn(self) -> None:
        began, self._turn = self._turn, None
        if began is not None:
            turns.end(began)


def _watch(
    poller: select.poll, sockets: dict[int, int], wanted: int, socket: int, *_: object
) -> None:
    if wanted != pycurl.POLL_REMOVE:
        sockets[socket] = wanted
        poller.register(socket, _EVENTS[wanted])
    elif sockets.pop(socket, None) is not None:
        poller.unregister(socket)
