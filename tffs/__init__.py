"""Pluggable filesystems on TensorFlow's filesystem ABI. Most names are imported at first use."""

import importlib
import os
from typing import Any

from tffs.errors import Code, PluginError
from tffs.fsspec import take_over as register_fsspec
from tffs.registry import load_plugin, register

__version__ = "0.1.0"

_CALLS = (  # noqa: SIM905
    "copy exists glob isdir listdir makedirs mkdir mmap open read_bytes read_many read_ranges "
    "remove rename rmdir rmtree scandir sign stat walk write_bytes write_many"
).split()
_MODULES = {
    **dict.fromkeys([*_CALLS, "Entry", "Filesystem", "filesystem"], "api"),
    "Stat": "ops",
    "hookimpl": "discovery",
}

__all__ = ["Code", "PluginError", "get_include", "load_plugin", "register", "register_fsspec"]
__all__ += _MODULES


def get_include() -> str:
    """The folder that holds the C header for native plugins."""
    return os.path.join(os.path.dirname(__file__), "abi", "include")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        module = importlib.import_module(f"tffs.{_MODULES[name]}")
        owner = module.anywhere if name in _CALLS else module
        return globals().setdefault(name, getattr(owner, name))
    if name in ("ops", "tensorflow"):
        return importlib.import_module(f"tffs.{name}")
    raise AttributeError(f"module 'tffs' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
