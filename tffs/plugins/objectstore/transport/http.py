"""One HTTP exchange at a time on a kept connection, through libcurl.

The SDKs spend several times as much CPU on a small request; see docs/performance.md.
"""

import errno
import os
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import certifi
import pycurl

from tffs import parallel
from tffs.errors import Code
from tffs.plugins.objectstore.transport.driver import Driver

Body = Sequence[memoryview]
type Sink = Callable[[memoryview], object]

ANY_BYTES = "surrogateescape"
"""Headers are read and written as UTF-8, in a way that lets other bytes through."""
_READS = ("GET", "HEAD")
_BUFFER = 256 * 1024
_BRIEF = 64 * 1024
_LONG_REPLY = 256 * 1024
_NEVER_CONNECTED = (pycurl.E_COULDNT_RESOLVE_HOST, pycurl.E_COULDNT_RESOLVE_PROXY)
_LASTING = (
    pycurl.E_UNSUPPORTED_PROTOCOL,
    pycurl.E_URL_MALFORMAT,
    pycurl.E_PEER_FAILED_VERIFICATION,
    pycurl.E_SSL_CACERT_BADFILE,
    pycurl.E_SSL_CERTPROBLEM,
)


class Settings(NamedTuple):
    verify: bool | str = True
    """Whether to check certificates, or the file or folder of authorities to trust."""
    proxies: Mapping[str, str] | None = None
    client_certificate: str | tuple[str, str] | None = None
    connect_timeout: float = 5
    read_timeout: float = 20


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    """Names are in lower case."""
    body: bytes = b""


class NetworkError(Exception):
    def __init__(self, code: Code, cause: str, was_connected: bool = True) -> None:
        super().__init__(cause)
        self.code, self.was_connected = code, was_connected


class Connection:
    """A curl handle, and the state of the exchange that it is making."""

    def __init__(self, settings: Settings) -> None:
        self.curl = _new_handle(settings)
        self.idle_since = 0.0
        self._driver = Driver(self.curl)
        self._kind = "", False

    def exchange(
        self, method: str, body: Body | None, stream: Callable[[Response], Sink] | None, wait: float
    ) -> Response:
        curl = self.curl
        driver: Driver | None = self._driver
        lines: list[bytes] = []
        chunks: list[bytes] = []
        head: Response | None = None
        sink: Sink | None = None
        failure: BaseException | None = None

        def keep(data: memoryview) -> None:
            chunks.append(bytes(data))

        def write(data: memoryview) -> int | None:
            nonlocal head, sink, failure
            try:
                if sink is None:
                    head = _parse_head(lines)
                    if driver and int(head.headers.get("content-length", 0)) > _LONG_REPLY:
                        driver.stop_taking_turns()
                    sink = stream(head) if stream and head.status < 300 else keep
                sink(data)
            except BaseException as error:  # pycurl would print it and carry on.
                failure = error
                return -1
            return None

        def check(silence: float) -> None:
            if silence > wait:
                raise NetworkError(Code.DEADLINE_EXCEEDED, f"nothing came for {wait:g} s")
            # Once a change is on its way we hear the answer, so that cleaning up comes after it.
            if parallel.is_cancelled() and (method in _READS or any(unsent)):
                raise NetworkError(Code.CANCELLED, os.strerror(errno.ECANCELED))

        unsent = [chunk for chunk in reversed(body) if chunk] if body else []
        size = sum(map(len, unsent))
        self._prepare(method, None if body is None else size, unsent)
        curl.setopt(pycurl.HEADERFUNCTION, lines.append)
        curl.setopt(pycurl.WRITEFUNCTION, write, use_memoryview=True)
        try:
            self._driver.run(check, is_brief=size <= _BRIEF)
        except BaseException as error:
            failure = failure or (
                _explain(curl, error) if isinstance(error, pycurl.error) else error
            )
            self._driver.close()
            raise failure from None
        else:
            if head is None:
                head = _parse_head(lines)
                if stream and head.status < 300:
                    stream(head)
            return Response(head.status, head.headers, b"".join(chunks))
        finally:
            # The handle keeps the callbacks, which must keep neither buffers nor the handle.
            stream = sink = failure = driver = None
            unsent.clear()
            chunks.clear()

    def _prepare(self, method: str, size: int | None, unsent: list[memoryview]) -> None:
        curl = self.curl
        if (method, size is None) != self._kind:
            self._kind = method, size is None
            curl.setopt(pycurl.HTTPGET, True)
            curl.setopt(pycurl.NOBODY, method == "HEAD")
            curl.setopt(pycurl.CUSTOMREQUEST, method)
            curl.unsetopt(pycurl.PREREQFUNCTION)
            if size is not None:
                curl.setopt(pycurl.UPLOAD, True)
        if size is not None:
            curl.setopt(pycurl.INFILESIZE_LARGE, size)
            curl.setopt(pycurl.READFUNCTION, partial(_take, unsent))
        if method not in _READS:
            # curl resends in silence if a kept connection dies. A change that may have been made
            # twice must be known as such, so the second try is refused here and left to our retry.
            tries = iter([pycurl.PREREQFUNC_OK])
            curl.setopt(pycurl.PREREQFUNCTION, lambda *_: next(tries, pycurl.PREREQFUNC_ABORT))


def _take(unsent: list[memoryview], limit: int) -> memoryview | bytes:
    """The next bytes of a body, whose chunks are listed last to first."""
    if not unsent:
        return b""
    chunk = unsent.pop()
    if len(chunk) > limit:
        unsent.append(chunk[limit:])
    return chunk[:limit]


def _new_handle(settings: Settings) -> pycurl.Curl:
    curl = pycurl.Curl()
    options: dict[int, object] = {
        pycurl.NOSIGNAL: True,
        pycurl.PATH_AS_IS: True,
        pycurl.TCP_KEEPALIVE: True,
        pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
        pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
        pycurl.USERAGENT: "tffs",
        pycurl.BUFFERSIZE: _BUFFER,
        pycurl.UPLOAD_BUFFERSIZE: _BUFFER,
        pycurl.CONNECTTIMEOUT_MS: int(settings.connect_timeout * 1000),
    }
    if settings.verify is False:
        options |= {pycurl.SSL_VERIFYPEER: 0, pycurl.SSL_VERIFYHOST: 0}
    else:
        trusted = settings.verify
        if trusted is True:
            trusted = os.environ.get("REQUESTS_CA_BUNDLE") or certifi.where()
        is_folder = os.path.isdir(trusted)
        options[pycurl.CAPATH if is_folder else pycurl.CAINFO] = os.fspath(trusted)
        options[pycurl.PROXY_CAPATH if is_folder else pycurl.PROXY_CAINFO] = os.fspath(trusted)
    if certificate := settings.client_certificate:
        files = [certificate] if isinstance(certificate, str) else certificate
        options |= dict(zip((pycurl.SSLCERT, pycurl.SSLKEY), files, strict=False))
    for option, value in options.items():
        curl.setopt(option, value)
    return curl


def _parse_head(lines: list[bytes]) -> Response:
    """The last block of headers; interim replies may come before it."""
    start = len(lines) - 1
    while not lines[start].startswith(b"HTTP/"):
        start -= 1
    return Response(int(lines[start][9:12]), dict(map(_parse_field, lines[start + 1 : -1])))


@lru_cache(maxsize=64)  # Most lines are the same in every reply.
def _parse_field(line: bytes) -> tuple[str, str]:
    name, _, value = line.decode(errors=ANY_BYTES).partition(":")
    return name.lower(), value.strip(" \t\r\n")


def _explain(curl: pycurl.Curl, error: pycurl.error) -> NetworkError:
    number, message = error.args
    if system_error := curl.getinfo(pycurl.OS_ERRNO):
        message = f"{os.strerror(system_error)} ({message})"
    if number in (pycurl.E_ABORTED_BY_CALLBACK, pycurl.E_SEND_FAIL_REWIND):
        message = "the connection closed before the reply came"
    if number in _LASTING:
        return NetworkError(Code.UNKNOWN, message)
    timed_out = number == pycurl.E_OPERATION_TIMEDOUT
    unreached = timed_out or number in (*_NEVER_CONNECTED, pycurl.E_COULDNT_CONNECT)
    code = Code.DEADLINE_EXCEEDED if timed_out else Code.UNAVAILABLE
    return NetworkError(code, message, was_connected=not unreached)
