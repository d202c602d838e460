"""Python functions that C can call, with no exception ever crossing over."""

import logging
import threading
from collections.abc import Callable
from types import TracebackType
from typing import Any

from tffs.abi import shutdown as shutdown  # Nothing may call back unless the gate will close.
from tffs.abi._native import ffi, lib
from tffs.abi.values import CData, store_error

log = logging.getLogger("tffs.abi")

_installed: list[CData] = []
_last_interrupt: list[BaseException] = []


def callback(kind: CData, function: Callable[..., Any], *, has_status: bool) -> CData:
    """A C function of this type. With `has_status`, its last argument is a status to fill."""
    failure = {"void": None, "_Bool": False}.get(kind.result.cname, -1)

    def with_status(*arguments: CData) -> Any:
        status = arguments[-1]
        try:
            result = function(*arguments[:-1])
        except BaseException as error:
            if not _defer_interrupt(error):  # Which leaves the status at CANCELLED.
                store_error(status, error)
            return failure
        if isinstance(result, Short):
            status.code, status.message = lib.TF_OUT_OF_RANGE, b"end of file"
        else:
            status.code = lib.TF_OK
        return result

    return ffi.callback(kind, with_status if has_status else function, failure, _on_escape)


def install(holder: CData, name: str, function: Callable[..., Any]) -> None:
    """Point a C variable or field at a Python function, for good."""
    kind = ffi.typeof(getattr(holder, name))
    has_status = kind.args[-1] is ffi.typeof("TF_Status *")
    _installed.append(callback(kind, function, has_status=has_status))
    setattr(holder, name, _installed[-1])


class Short(int):
    """The count of a read that reached the end of the file."""


def _defer_interrupt(error: BaseException) -> bool:
    """Ctrl-C, or a signal handler's `sys.exit`, is meant for the program and not for the host."""
    is_main = threading.get_ident() == threading.main_thread().ident
    if is_interrupt := is_main and not isinstance(error, Exception):
        _last_interrupt[:] = [error]
        lib.tffs_raise_later(ffi.cast("void *", id(error)))
    return is_interrupt


def _on_escape(kind: object, error: BaseException, traceback: TracebackType | None) -> None:
    if not _defer_interrupt(error):
        log.error("a call from C failed", exc_info=error.with_traceback(traceback))
