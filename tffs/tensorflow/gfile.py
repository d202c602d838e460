"""The faults of gfile that a network makes likely, and that no plugin can repair alone."""

import functools
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from tffs import uris
from tffs.defaults.metadata import is_absence
from tffs.errors import code_of
from tffs.table import Table
from tffs.tensorflow import writer

schemes: dict[str, Table] = {}
"""Those that tffs serves. Other files are left as TensorFlow has them."""


def raise_errors_of_readline(tf: ModuleType) -> None:
    """`readline` drops its status, so `for line in file` would take a failure for the end."""
    file_io = tf.io.gfile.GFile.__base__  # TensorFlow's own code uses it directly.
    readline = file_io.readline

    @functools.wraps(readline)
    def checked(file: Any) -> Any:
        line = readline(file)
        if line[-1:] not in ("\n", b"\n") and uris.split(os.fsdecode(file.name))[0] in schemes:
            file.read(1)  # The stream remembers a failure, and `read` does raise it.
        return line

    file_io.readline = checked


def walk_by_listings(tf: ModuleType) -> None:
    """`walk` asks of each file in turn whether it is a directory, and takes a failure for a no."""
    walk = tf.io.gfile.walk

    @functools.wraps(walk)
    def listed(top: Any, topdown: bool = True, onerror: Any = None) -> Iterator[Any]:
        top = tf.compat.as_str_any(tf.compat.path_to_str(top))
        if (entries := _entries(tf, top)) is None:
            yield from walk(top, topdown, onerror)
            return
        directories = sorted(name for name, is_dir in entries if is_dir)
        here = top, directories, sorted(name for name, is_dir in entries if not is_dir)
        if topdown:
            yield here
        for name in directories:
            yield from listed(tf.io.gfile.join(top, "") + name, topdown, onerror)
        if not topdown:
            yield here

    tf.io.gfile.walk = listed


def _entries(tf: ModuleType, uri: str) -> list[tuple[str, bool]] | None:
    """Each name and whether it is a directory, or None if this is no directory of ours."""
    if (ops := schemes.get(uris.split(uri)[0])) is None:
        return None
    try:
        return [(name, stat.is_dir) for name, stat in ops.scan(uri, detail=False)]
    except OSError as error:
        if is_absence(error):
            return None
        kind = tf.compat.v1.errors.exception_type_from_error_code(code_of(error))
        raise kind(None, None, str(error)) from error


def discard_failed_copies() -> None:
    """Between schemes TensorFlow copies by itself, and drops its writer if the source fails."""
    native: Any = sys.modules["tensorflow.python.lib.io._pywrap_file_io"]
    copy = native.CopyFile

    def whole_or_nothing(*arguments: object) -> None:
        with writer.must_be_closed.set(True):
            copy(*arguments)

    native.CopyFile = whole_or_nothing
