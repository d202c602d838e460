"""An HTTP relay on loopback that records requests, and lets a test change any exchange."""

import contextlib
import http.client
import socket
import struct
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

_HOP_HEADERS = ("connection", "transfer-encoding", "expect")


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes = field(default=b"", repr=False)

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))


@dataclass
class Reply:
    status: int
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    cut_at: int | None = None
    """Send only this much of the body, then drop the connection."""


class Reset(Exception):
    """Raised by a hook to drop the connection with no reply."""


class Relay:
    """`hook(request, forward)` returns the reply; `forward(request)` asks the real server."""

    def __init__(self, upstream, hook=None, port=0):
        self.hook, self._seen, self._busy = hook, None, []
        self._upstream = urlsplit(upstream)
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.relay = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def handle(self, request):
        if (seen := self._seen) is not None:
            seen.append(request)
        hook = self.hook
        return hook(request, self.forward) if hook else self.forward(request)

    def forward(self, request):
        connection = http.client.HTTPConnection(self._upstream.hostname, self._upstream.port)
        with contextlib.closing(connection), self._being_busy():
            connection.putrequest(request.method, request.target, True, True)
            for name, value in request.headers.items():
                connection.putheader(name, value)
            with contextlib.suppress(ConnectionError):  # A server may refuse a body unread.
                connection.endheaders(request.body)
            response = connection.getresponse()
            return Reply(response.status, _end_to_end(response.headers), response.read())

    @contextlib.contextmanager
    def watching(self, hook=None):
        """The requests that are made inside the block, with `hook` in place."""
        self.hook, self._seen = hook, []
        try:
            yield self._seen
        finally:
            while self._busy:  # The server may still be acting for a client that has gone.
                time.sleep(0.005)
            self.hook = self._seen = None

    @contextlib.contextmanager
    def _being_busy(self):
        self._busy.append(None)
        try:
            yield
        finally:
            self._busy.pop()


def _end_to_end(headers):
    return {n.lower(): value for n, value in headers.items() if n.lower() not in _HOP_HEADERS}


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # A client may hang up at any time.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        length = int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        try:
            if len(body) < length:
                raise Reset
            target = self.requestline.split()[1]
            reply = self.server.relay.handle(
                Request(self.command, target, _end_to_end(self.headers), body)
            )
        except Reset:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        is_head = self.command == "HEAD"
        length = reply.headers.get("content-length", 0) if is_head else len(reply.body)
        self.send_response_only(reply.status)
        for name, value in {**reply.headers, "content-length": length}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if is_head else reply.body[: reply.cut_at])
        self.close_connection |= reply.cut_at is not None

    do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = relay

    def log_message(self, *arguments):
        pass
