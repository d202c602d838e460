"""One HTTP request at a time on a kept connection, through libcurl.

The SDKs spend several times as much CPU on a small request; see docs/performance.md.
"""

import errno
import os

import certifi
import pycurl

from tffs import parallel
from tffs.errors import Code
from tffs.plugins.objectstore.transport.driver import Driver
from tffs.plugins.objectstore.transport.exchange import Exchange
from tffs.plugins.objectstore.transport.http import Body, NetworkError, Response, Settings, Stream

_READS = ("GET", "HEAD")
_BUFFER = 256 * 1024
_BRIEF = 64 * 1024
_NEVER_CONNECTED = (pycurl.E_COULDNT_RESOLVE_HOST, pycurl.E_COULDNT_RESOLVE_PROXY)
_LASTING = (
    pycurl.E_UNSUPPORTED_PROTOCOL,
    pycurl.E_URL_MALFORMAT,
    pycurl.E_PEER_FAILED_VERIFICATION,
    pycurl.E_SSL_CACERT_BADFILE,
    pycurl.E_SSL_CERTPROBLEM,
)


class Connection:
    def __init__(self, settings: Settings) -> None:
        self.curl = curl = _new_handle(settings)
        self.idle_since = 0.0
        self._driver, self._exchange = Driver(curl), Exchange()
        self._method, self._has_body, self._wait = "", False, 0.0
        curl.setopt(pycurl.HEADERFUNCTION, self._exchange.lines.append)
        curl.setopt(pycurl.READFUNCTION, self._exchange.read)
        curl.setopt(pycurl.WRITEFUNCTION, self._exchange.write, use_memoryview=True)

    def send(
        self, method: str, body: Body | None, stream: Stream | None, wait: float, is_quiet: bool
    ) -> Response:
        exchange, driver, size = self._exchange, self._driver, 0
        self._wait = wait
        if method != self._method or (body is not None) != self._has_body:
            self._switch(method, body is not None)
        if body is not None:
            self.curl.setopt(pycurl.INFILESIZE_LARGE, size := sum(map(len, body)))
        try:
            exchange.begin(body or (), stream, driver.expect)
            try:
                driver.run(self._check, is_brief=size <= _BRIEF, is_quiet=is_quiet)
            except BaseException as error:
                if not exchange.failure:
                    is_curls = isinstance(error, pycurl.error)
                    exchange.failure = _explain(self.curl, error) if is_curls else error
                driver.close()
                raise exchange.failure from None
            return exchange.response()
        finally:
            exchange.end()

    def _check(self, silence: float) -> None:
        if silence > self._wait:
            raise NetworkError(Code.DEADLINE_EXCEEDED, f"nothing came for {self._wait:g} s")
        # Once a change is on its way we hear the answer, so that cleaning up comes after it.
        if (self._method in _READS or self._exchange.unsent) and parallel.is_cancelled():
            raise NetworkError(Code.CANCELLED, os.strerror(errno.ECANCELED))

    def _switch(self, method: str, has_body: bool) -> None:
        curl, self._method, self._has_body = self.curl, method, has_body
        curl.setopt(pycurl.HTTPGET, True)
        curl.setopt(pycurl.NOBODY, method == "HEAD")
        curl.setopt(pycurl.CUSTOMREQUEST, method)
        if has_body:
            curl.setopt(pycurl.UPLOAD, True)
        if method in _READS:
            curl.unsetopt(pycurl.PREREQFUNCTION)
        else:
            curl.setopt(pycurl.PREREQFUNCTION, self._exchange.send_once)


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
