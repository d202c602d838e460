"""Native plugins as Python plugins: link the library, check its tables, wrap each scheme."""

import os
import threading

from tffs.abi._native import ffi, lib
from tffs.abi.loader.filesystem import NativeFactory
from tffs.abi.loader.registration import read_schemes
from tffs.abi.values import CData
from tffs.errors import PluginError
from tffs.uris import AnyPath

type Factories = dict[str, NativeFactory]

_loaded: dict[str, Factories] = {}
_lock = threading.RLock()


def load(path: AnyPath) -> Factories:
    """A library's schemes, each with a factory that takes configuration options by name.

    The library stays loaded, and its TF_InitPlugin runs once.
    """
    name = os.fsdecode(path)
    try:
        real_path = os.path.realpath(name)
        with _lock:
            if real_path not in _loaded:
                _loaded[real_path] = _link_and_start(real_path)
            return dict(_loaded[real_path])
    except (PluginError, OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise PluginError(f"cannot load the plugin {name!r}: {cause}") from None


def start_library(library: CData, origin: str) -> Factories:
    entry = lib.dlsym(library, b"TF_InitPlugin")
    if not entry:
        raise PluginError("it does not export TF_InitPlugin")
    info = ffi.new("TF_FilesystemPluginInfo *")
    ffi.cast("void (*)(TF_FilesystemPluginInfo *)", entry)(info)
    return {scheme.name: NativeFactory(scheme) for scheme in read_schemes(info, origin)}


def _link_and_start(path: str) -> Factories:
    from tffs.abi.loader.linking import link  # pyelftools is slow to import.

    library = link(path)
    try:
        return start_library(library, path)
    except BaseException:
        lib.dlclose(library)  # So that a mended library at the same path is read afresh.
        raise


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)
