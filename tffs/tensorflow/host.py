"""The TensorFlow in this process: what it has, and handing it more filesystems."""

import contextlib
import ctypes
import functools
import gc
import importlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from tffs.abi import shutdown
from tffs.abi.export import offering
from tffs.errors import PluginError
from tffs.table import Table
from tffs.tensorflow import _waits, gfile, leaving

OLDEST = (2, 22)


def import_tensorflow() -> ModuleType:
    """TensorFlow, or PluginError if there is none that can work."""
    needed = f"tffs.tensorflow needs TensorFlow {OLDEST[0]}.{OLDEST[1]} or newer"
    try:
        tf = importlib.import_module("tensorflow")
    except ImportError as error:
        if error.name == "tensorflow":
            raise PluginError(f"{needed}, which is not installed") from None
        raise PluginError(f"{needed}, and importing it failed: {error}") from error
    if not hasattr(tf, "__version__"):
        raise PluginError(f"{needed}, but the name leads to something else: {tf!r}")
    if tuple(map(int, re.findall(r"\d+", tf.__version__)[:2])) < OLDEST:
        raise PluginError(f"{needed}, but this is {tf.__version__}")
    _prepare(tf)
    return tf


def offer(tf: ModuleType, tables: Mapping[str, Table]) -> None:
    """Register each table under its scheme, for the life of the process."""
    with offering(tables, _prepare(tf), as_written=True) as library:
        try:
            tf.experimental.register_filesystem_plugin(library)
        except tf.errors.OpError as error:
            cause = f"TensorFlow {tf.__version__} refused the filesystem plugin: {error.message}"
            raise PluginError(cause) from error
    gfile.schemes.update(tables)


@functools.cache
def _prepare(tf: ModuleType) -> int:
    """Make TensorFlow safe for filesystems in Python, and return its TF_SetStatus."""
    folder = Path(str(tf.__file__)).resolve().parent
    library = _c_library(tf, folder)
    _waits.redirect(os.fsencode(f"{folder}{os.sep}"), library._handle)
    gc.callbacks.append(_waits.on_collection)
    gfile.raise_errors_of_readline(tf)
    gfile.walk_by_listings(tf)
    gfile.discard_failed_copies()
    shutdown.before_gate_closes.append(leaving.quieten)
    shutdown.before_gate_closes.append(functools.partial(leaving.finish_writers, tf))
    return ctypes.cast(library.TF_SetStatus, ctypes.c_void_p).value or 0


def _c_library(tf: ModuleType, folder: Path) -> ctypes.CDLL:
    for path in folder.glob("libtensorflow_cc.*"):
        with contextlib.suppress(OSError):
            return ctypes.CDLL(str(path), os.RTLD_NOLOAD)
    cause = f"it has loaded no libtensorflow_cc from {folder}"
    raise PluginError(f"this build of TensorFlow {tf.__version__} cannot work with tffs: {cause}")
