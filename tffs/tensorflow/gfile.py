"""The faults of gfile that a network makes likely, and that no plugin can repair alone."""

import functools
import os
import sys
from types import ModuleType
from typing import Any

from tffs import uris
from tffs.tensorflow import writer

schemes: set[str] = set()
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


def discard_failed_copies() -> None:
    """Between schemes TensorFlow copies by itself, and drops its writer if the source fails."""
    native: Any = sys.modules["tensorflow.python.lib.io._pywrap_file_io"]
    copy = native.CopyFile

    def whole_or_nothing(*arguments: object) -> None:
        with writer.must_be_closed.set(True):
            copy(*arguments)

    native.CopyFile = whole_or_nothing
