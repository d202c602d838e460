"""What a failed request means, and when it is made again."""

import enum
import functools
import random
import re
from collections.abc import Callable
from time import monotonic, sleep
from urllib.parse import urlsplit

from tffs import parallel
from tffs.errors import Code, code_of, from_status
from tffs.plugins.objectstore.client import Key
from tffs.plugins.objectstore.transport.http import NetworkError

ATTEMPTS = 9
FIRST_DELAY = 0.05
MAX_DELAY = 2.0
UNREACHABLE_SECONDS = 2.0
MAX_STALLS = 3

# FAILED_PRECONDITION is absent on purpose: above the table it means "no such path".
_STATUSES = {
    400: Code.INVALID_ARGUMENT,
    401: Code.UNAUTHENTICATED,
    403: Code.PERMISSION_DENIED,
    404: Code.NOT_FOUND,
    405: Code.UNIMPLEMENTED,
    408: Code.UNAVAILABLE,
    409: Code.ABORTED,
    412: Code.ABORTED,
    416: Code.OUT_OF_RANGE,
    429: Code.UNAVAILABLE,
    501: Code.UNIMPLEMENTED,
}
_TRANSIENT = (Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED, Code.DATA_LOSS)
_PROXY_LOGIN = re.compile(r"""(proxy [ \w:]*['"]).*(?=@)|(Failed to parse: ')[^']*""")
"""libcurl, botocore and urllib3 quote a proxy's URL that they cannot use, password and all."""


def code_of_status(status: int) -> Code:
    """For a reply that is known to be a failure. With 2xx, it was cut or an error in disguise."""
    return _STATUSES.get(status, Code.UNKNOWN if 300 <= status < 500 else Code.UNAVAILABLE)


class Effect(enum.Enum):
    """What a failed attempt did on the server."""

    UNREACHED = enum.auto()
    REFUSED = enum.auto()
    UNKNOWN = enum.auto()


def effect_of_status(status: int) -> Effect:
    return Effect.REFUSED if 300 <= status < 500 else Effect.UNKNOWN


def failure(code: Code, cause: str, key: Key, url: str, effect: Effect = Effect.REFUSED) -> OSError:
    """An error that names the URI, the endpoint and the cause, and no credential."""
    parts = urlsplit(url)
    endpoint = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    cause = _PROXY_LOGIN.sub(r"\1\2***", cause).rstrip(". ")
    error = from_status(code, f"{cause} (endpoint {endpoint})", str(key))
    vars(error)["effect"] = effect
    return error


def network_failure(error: NetworkError, key: Key, url: str) -> OSError:
    unsent = Effect.REFUSED if error.is_outage else Effect.UNREACHED  # An outage is waited for.
    effect = Effect.UNKNOWN if error.was_connected else unsent
    return failure(error.code, str(error), key, url, effect)


def may_have_acted(error: OSError) -> bool:
    """Whether this attempt, or an earlier one at the same request, may have taken effect unseen."""
    return getattr(error, "effect", None) is Effect.UNKNOWN


class Budget:
    """The attempts left to one request."""

    def __init__(self) -> None:
        self._start, self._failures, self._stalls = monotonic(), 0, 0
        self._may_have_acted = False

    def spend(self, error: OSError) -> None:
        """Wait until it is time to try again, or raise `error`."""
        self._failures += 1
        self._stalls += code_of(error) is Code.DEADLINE_EXCEEDED
        is_unreached = getattr(error, "effect", None) is Effect.UNREACHED
        self._may_have_acted |= may_have_acted(error)
        if self._may_have_acted:
            vars(error)["effect"] = Effect.UNKNOWN
        if (
            code_of(error) not in _TRANSIENT
            or self._failures >= ATTEMPTS
            or self._stalls >= MAX_STALLS
            or (is_unreached and monotonic() - self._start > UNREACHABLE_SECONDS)
        ):
            raise error
        parallel.check_cancelled()
        if self._failures > 1:  # The usual first failure is a kept connection that has died.
            delay = min(FIRST_DELAY * 2 ** (self._failures - 1), MAX_DELAY)
            sleep(delay * random.uniform(0.5, 1))


def retried[**P, R](request: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(request)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        budget = Budget()
        while True:
            try:
                return request(*args, **kwargs)
            except OSError as error:
                budget.spend(error)

    return call
