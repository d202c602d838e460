"""The bytes of a request and its reply, as libcurl's callbacks take and give them."""

from collections.abc import Callable
from functools import lru_cache

import pycurl

from tffs.plugins.objectstore.transport.http import ANY_BYTES, Body, Response, Sink, Stream


class Exchange:
    """One serves all the requests of a handle, since to set callbacks for each would cost more."""

    failure: BaseException | None
    _head: Response | None
    _sink: Sink | None
    _stream: Stream | None
    _on_length: Callable[[int], None] | None

    def __init__(self) -> None:
        self.lines: list[bytes] = []
        self.unsent: list[memoryview] = []
        """The chunks of the body, last to first."""
        self._chunks: list[bytes] = []
        self._is_sent = False
        self.end()

    def begin(self, body: Body, stream: Stream | None, on_length: Callable[[int], None]) -> None:
        self.unsent += filter(None, reversed(body))
        self._stream, self._on_length, self._is_sent = stream, on_length, False

    def end(self) -> None:
        """The handle keeps this object, which must keep neither buffers nor the handle."""
        self.failure = self._head = self._sink = self._stream = self._on_length = None
        del self.lines[:], self.unsent[:], self._chunks[:]

    def send_once(self, *addresses: object) -> int:
        """curl resends in silence if a kept connection dies.

        A change that may have been made twice must be known as such, so that is left to our retry.
        """
        was_sent, self._is_sent = self._is_sent, True
        return int(pycurl.PREREQFUNC_ABORT if was_sent else pycurl.PREREQFUNC_OK)

    def read(self, limit: int) -> memoryview | bytes:
        if not self.unsent:
            return b""
        chunk = self.unsent.pop()
        if len(chunk) > limit:
            self.unsent.append(chunk[limit:])
        return chunk[:limit]

    def write(self, data: memoryview) -> int | None:
        try:
            if self._head is None:
                self._take_head(self._on_length)
            if self._sink is None:
                self._chunks.append(bytes(data))
            else:
                self._sink(data)
        except BaseException as error:  # pycurl would print it and carry on.
            self.failure = error
            return -1
        return None

    def response(self) -> Response:
        head = self._head or self._take_head()
        return Response(head.status, head.headers, b"".join(self._chunks)) if self._chunks else head

    def _take_head(self, on_length: Callable[[int], None] | None = None) -> Response:
        self._head = head = _parse_head(self.lines)
        if on_length:  # First, since making room for a long reply is too slow for a turn.
            on_length(int(head.headers.get("content-length", 0)))
        if self._stream and head.status < 300:
            self._sink = self._stream(head)
        return head


def _parse_head(lines: list[bytes]) -> Response:
    """The last block of headers. Interim replies, or a proxy's, may come before it."""
    start = len(lines) - 1
    while not lines[start].startswith(b"HTTP/"):
        start -= 1
    return Response(int(lines[start][9:12]), dict(map(_parse_field, lines[start + 1 : -1])))


@lru_cache(maxsize=64)  # Most lines are the same in every reply.
def _parse_field(line: bytes) -> tuple[str, str]:
    name, _, value = line.decode(errors=ANY_BYTES).partition(":")
    return name.lower(), value.strip(" \t\r\n")
