"""The ABI's status codes and Python's exceptions: one table, used both ways."""

import errno
import io
import os
from collections.abc import Sequence
from enum import IntEnum


class Code(IntEnum):
    OK = 0
    CANCELLED = 1
    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    ABORTED = 10
    OUT_OF_RANGE = 11
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    DATA_LOSS = 15
    UNAUTHENTICATED = 16


class PluginError(Exception):
    """A plugin cannot be loaded."""


# The first errno of a row is the one that the code becomes, unless the message names another.
_ERRNO_NAMES = {
    Code.CANCELLED: "ECANCELED",
    Code.UNKNOWN: "EIO",
    Code.INVALID_ARGUMENT: "EINVAL ENAMETOOLONG E2BIG EILSEQ ESPIPE",
    Code.DEADLINE_EXCEEDED: "ETIMEDOUT",
    Code.NOT_FOUND: "ENOENT",
    Code.ALREADY_EXISTS: "EEXIST",
    Code.PERMISSION_DENIED: "EACCES EPERM EROFS",
    Code.RESOURCE_EXHAUSTED: "ENOBUFS ENOSPC EDQUOT EMFILE ENFILE ENOMEM EMLINK EFBIG",
    Code.FAILED_PRECONDITION: "EBUSY EISDIR ENOTDIR ENOTEMPTY ELOOP EBADF ETXTBSY EPIPE",
    Code.ABORTED: "ESTALE EDEADLK",
    Code.OUT_OF_RANGE: "ERANGE EOVERFLOW",
    Code.UNIMPLEMENTED: "ENOTSUP ENOSYS EXDEV",
    Code.INTERNAL: "EIO",
    Code.UNAVAILABLE: "ECONNABORTED ECONNREFUSED ECONNRESET EHOSTUNREACH ENETUNREACH EAGAIN",
    Code.DATA_LOSS: "EBADMSG",
    Code.UNAUTHENTICATED: "EACCES",
}
_ERRNOS = {code: [getattr(errno, n) for n in row.split()] for code, row in _ERRNO_NAMES.items()}
_CODES = {number: code for code in reversed(_ERRNOS) for number in _ERRNOS[code]}
# For exceptions that were raised with no errno.
_CLASSES: list[tuple[type[BaseException] | tuple[type[BaseException], ...], Code]] = [
    *((type(OSError(n, "")), c) for n, c in _CODES.items() if type(OSError(n, "")) is not OSError),
    ((NotImplementedError, io.UnsupportedOperation), Code.UNIMPLEMENTED),
    (ConnectionError, Code.UNAVAILABLE),
    (ValueError, Code.INVALID_ARGUMENT),
    (MemoryError, Code.RESOURCE_EXHAUSTED),
    (KeyboardInterrupt, Code.CANCELLED),
    (OSError, Code.UNKNOWN),
]


def code_of(error: BaseException) -> Code:
    """The status that stands for any exception."""
    code = getattr(error, "code", None)
    if isinstance(code, Code):
        return code
    if isinstance(error, OSError) and error.errno in _CODES:
        return _CODES[error.errno]
    return next((code for kind, code in _CLASSES if isinstance(error, kind)), Code.INTERNAL)


def from_status(code: Code, cause: str, uri: str | None = None) -> OSError:
    """The exception that stands for a failed status."""
    numbers = _ERRNOS[code]
    number = next((n for n in numbers if os.strerror(n) in cause), numbers[0])
    kind = io.UnsupportedOperation if code is Code.UNIMPLEMENTED else OSError
    error = kind(number, cause or code.name, uri)
    vars(error)["code"] = code
    return error


def from_errno(number: int, uri: str | None, detail: str = "") -> OSError:
    """The error that the system would raise, such as `from_errno(errno.EISDIR, uri)`."""
    cause = f"{os.strerror(number)} ({detail})" if detail else os.strerror(number)
    return labelled(OSError(number, cause), uri)


def unsupported(what: str, uri: str | None = None) -> OSError:
    return from_status(Code.UNIMPLEMENTED, f"the plugin does not implement {what}", uri)


def closed_file(uri: str) -> ValueError:
    return ValueError(f"I/O operation on closed file {uri!r}")


def labelled(error: OSError, uri: str | None) -> OSError:
    """Make a plugin's error carry its status code and name a URI."""
    code = vars(error)["code"] = code_of(error)
    if error.filename is None and uri is not None:
        if error.errno is None:
            numbers = _ERRNOS[code]
            error.strerror = str(error) or os.strerror(numbers[0])
            error.errno = next(
                (n for n in numbers if type(OSError(n, "")) is type(error)), numbers[0]
            )
        error.filename = uri
    return error


class naming:
    """Label the errors that leave a block. A generator would cost every call more."""

    __slots__ = ("_uri",)

    def __init__(self, uri: str) -> None:
        self._uri = uri

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError):
            labelled(error, self._uri)


def combined(failures: Sequence[OSError]) -> OSError:
    """One error for a bulk call: the first failure, which also names the others."""
    first, others = failures[0], failures[1:]
    if others:
        names = ", ".join(repr(other.filename) for other in others[:10])
        more = f" and {len(others) - 10} more" if len(others) > 10 else ""
        first.strerror = f"{first.strerror} (also failed: {names}{more})"
    return first


def with_undeleted(error: OSError, files: int, dirs: int) -> OSError:
    """Record on an error of `delete_recursively` how much is left."""
    vars(error)["undeleted"] = (files, dirs)
    return error


def undeleted(error: BaseException) -> tuple[int, int]:
    """The files and directories that `delete_recursively` left: (0, 1) if it could not start."""
    return getattr(error, "undeleted", (0, 1))
