"""`-` as a place, so that the core copies to and from a pipe as it does any file."""

import contextlib
import errno
import io
import os
import sys
from typing import cast

from tffs import table, uris
from tffs.cli import output
from tffs.cli.arguments import locate
from tffs.defaults.places import Place
from tffs.defaults.streaming import stream_file
from tffs.errors import from_errno
from tffs.ops import Progress, Reader, Writer


class Pipes(Reader, Writer):
    """A plugin of one file, which reads standard input and writes standard output."""

    def new_random_access_file(self, uri: str) -> Pipes:
        return self

    def new_writable_file(self, uri: str) -> Pipes:
        return self

    def read(self, offset: int, buffer: memoryview) -> int:
        return cast(io.BufferedReader, sys.stdin.buffer).readinto(buffer)

    def append(self, data: memoryview) -> None:
        output.write(data)


def stream(source: str, target: str, progress: Progress | None = None) -> None:
    old = _locate_or_pipe(source)
    if target == "-" and _is_standard_output(old):  # It would grow for ever.
        raise from_errno(errno.EINVAL, source, "it is the output too")
    stream_file(old, _locate_or_pipe(target), progress)


def _is_standard_output(place: Place) -> bool:
    path = uris.split(place.uri)[1]
    if place.ops is locate(".").ops and os.path.isfile(path):
        with contextlib.suppress(OSError):  # The output may be no file at all.
            return os.path.samestat(os.stat(path), os.fstat(sys.stdout.fileno()))
    return False


def _locate_or_pipe(path: str) -> Place:
    """The place of a path that must be a file."""
    if path.endswith("/"):
        raise from_errno(errno.EISDIR, path, "the name ends in a slash")
    return Place(table.build(Pipes()), path) if path == "-" else locate(path)
