"""The host library, which gives plugins what they would otherwise take from TensorFlow."""

import logging
import os
import sys

from tffs.abi import callbacks
from tffs.abi._native import ffi, lib
from tffs.abi.values import CData
from tffs.errors import Code, PluginError, code_of

PATH = os.path.join(os.path.dirname(__file__), "native", "host.abi3.so")
SONAME = "libtffs.so"

_LOG_LEVELS = dict(enumerate([logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL]))


def open_library(path: str, flags: int = os.RTLD_LOCAL) -> CData:
    library = lib.dlopen(os.fsencode(path), os.RTLD_NOW | flags)
    if not library:
        raise PluginError(os.fsdecode(ffi.string(lib.dlerror())))
    return library


def address_of(symbol: str) -> int:
    return int(ffi.cast("uintptr_t", lib.dlsym(_library, symbol.encode())))


def _log(severity: int, message: CData) -> None:
    level = _LOG_LEVELS.get(severity, logging.DEBUG)
    if callbacks.log.isEnabledFor(level):
        callbacks.log.log(level, "%s", ffi.string(message).decode(errors="replace").rstrip())


# On Linux its symbols stay out of the global scope, where they would displace TensorFlow's own.
_library = open_library(PATH, os.RTLD_LOCAL if sys.platform == "linux" else os.RTLD_GLOBAL)
callbacks.install(lib, "tffs_python_log", _log)
_settings = ffi.cast("tffs_HostSettings *", address_of("tffs_host_settings"))
_settings.log = ffi.addressof(lib, "tffs_log")
_settings.code_of_errno = [
    code_of(OSError(number, "")) if number else Code.OK
    for number in range(len(_settings.code_of_errno))
]
