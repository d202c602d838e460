"""The connections to one store: kept between requests, and left to the parent at a fork."""

import contextlib
import os
import time
import urllib.request
import weakref
from collections import deque
from collections.abc import Mapping

import pycurl

from tffs.plugins.objectstore.transport.connection import Connection
from tffs.plugins.objectstore.transport.http import (
    ANY_BYTES,
    Body,
    NetworkError,
    Response,
    Settings,
    Stream,
)
from tffs.plugins.objectstore.transport.link import Link

_MAX_IDLE = 128
_IDLE_SECONDS = 30


class Pool:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.link = Link()
        self._proxies = (
            urllib.request.getproxies() if settings.proxies is None else settings.proxies
        )
        self._idle: deque[Connection] = deque(maxlen=_MAX_IDLE)
        self._has_answered = False
        _pools[id(self)] = self

    def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: Body | None = None,
        stream: Stream | None = None,
        patience: float = 1,
    ) -> Response:
        connection = self._take_idle() or Connection(self.settings)
        curl = connection.curl
        curl.setopt(pycurl.URL, url)
        if self._proxies:
            curl.setopt(pycurl.PROXY, self._proxies.get(url.partition(":")[0], ""))
        lines = [
            (f"{name}: {value}" if value else f"{name};").encode("utf-8", ANY_BYTES)
            for name, value in headers.items()
        ]
        curl.setopt(pycurl.HTTPHEADER, [*lines, b"Expect:", b"Accept:"])
        start, wait = time.monotonic(), self.settings.read_timeout * patience
        try:
            self.link.under_way.add(connection)
            response = connection.send(method, body, stream, wait, self.link.is_quiet)
        except NetworkError as error:
            error.is_outage = self._has_answered
            raise
        finally:
            self.link.under_way.discard(connection)
        connection.idle_since, self._has_answered = time.monotonic(), True
        self.link.observe(connection.idle_since - start, curl.getinfo(pycurl.SIZE_DOWNLOAD_T))
        self._idle.append(connection)
        _close_unused(connection.idle_since)
        return response

    def _take_idle(self) -> Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None


_pools: weakref.WeakValueDictionary[int, Pool] = weakref.WeakValueDictionary()
_inherited: list[Connection] = []
_next_sweep = 0.0


def _all_pools() -> list[Pool]:
    return [pool for reference in _pools.valuerefs() if (pool := reference())]


def _close_unused(now: float) -> None:
    """Each handle holds three descriptors, also in a filesystem that is no longer used."""
    global _next_sweep
    if now > _next_sweep:
        _next_sweep = now + 1
        for pool in _all_pools():
            with contextlib.suppress(IndexError):
                while pool._idle[0].idle_since < now - _IDLE_SECONDS:
                    pool._idle.popleft()


def _leave_connections_to_parent() -> None:
    """They are kept, unused, because closing one would end the parent's TLS session."""
    for pool in _all_pools():
        _inherited.extend(pool._idle)
        pool._idle.clear()
        pool.link.reset()


os.register_at_fork(after_in_child=_leave_connections_to_parent)
