"""What goes into a request and what comes of it, whatever carries them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tffs.errors import Code

Body = Sequence[memoryview]
type Sink = Callable[[memoryview], object]
type Stream = Callable[[Response], Sink]
"""Asked where a successful reply's body goes, once its headers are in."""

ANY_BYTES = "surrogateescape"
"""Headers are read and written as UTF-8, in a way that lets other bytes through."""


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
    is_outage = False
    """The store has answered before, so its address is not a mistake."""

    def __init__(self, code: Code, cause: str, was_connected: bool = True) -> None:
        super().__init__(cause)
        self.code, self.was_connected = code, was_connected
