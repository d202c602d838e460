"""Whatever an fsspec filesystem raises, as the error that it stands for."""

import contextlib
from collections.abc import Iterator

from tffs.errors import Code, code_of, from_status, labelled

_HTTP_CODES = {
    400: Code.INVALID_ARGUMENT,
    401: Code.UNAUTHENTICATED,
    403: Code.PERMISSION_DENIED,
    404: Code.NOT_FOUND,
    409: Code.ABORTED,
    410: Code.NOT_FOUND,
    412: Code.ABORTED,
    429: Code.UNAVAILABLE,
}


@contextlib.contextmanager
def translating(uri: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The HTTP filesystem calls every failure "not found", and keeps the truth as the cause.
        cause = error.__cause__ if isinstance(error, FileNotFoundError) else None
        if cause and (code := _transport_code(cause)) not in (None, Code.NOT_FOUND):
            raise from_status(code, f"{type(cause).__name__}: {cause}", uri) from cause
        if isinstance(error, OSError):
            labelled(error, uri).filename = uri
            raise
        code = _transport_code(error) or code_of(error)
        raise from_status(code, f"{type(error).__name__}: {error}", uri) from error


@contextlib.contextmanager
def translating_both(source: str, target: str) -> Iterator[None]:
    """The error of a copy or a move may be about either end."""
    try:
        with translating(source):
            yield
    except OSError as error:
        error.filename2 = target
        raise


def _transport_code(error: BaseException) -> Code | None:
    """The code of an HTTP status, or of a network failure, under the names that clients use."""
    values = (getattr(error, name, None) for name in ("status", "status_code", "code"))
    if (status := next((value for value in values if type(value) is int), 0)) >= 400:
        return _HTTP_CODES.get(status, Code.UNAVAILABLE if status >= 500 else Code.UNKNOWN)
    if isinstance(error, TimeoutError):
        return Code.DEADLINE_EXCEEDED
    if any("Connection" in kind.__name__ for kind in type(error).__mro__):
        return Code.UNAVAILABLE
    if type(error).__module__.startswith("aiohttp."):  # A bad URL, a redirect loop, a cut body.
        return Code.INVALID_ARGUMENT if isinstance(error, ValueError) else Code.UNAVAILABLE
    return None
