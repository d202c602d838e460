"""`-` as a place, so that the core copies to and from a pipe as it does any file."""

import errno
import io
import sys
from typing import cast

from tffs import table
from tffs.cli import output
from tffs.cli.arguments import locate
from tffs.defaults.places import Place
from tffs.errors import from_errno
from tffs.ops import Reader, Writer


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


def locate_or_pipe(path: str) -> Place:
    """The place of a path that must be a file."""
    if path.endswith("/"):
        raise from_errno(errno.EISDIR, path, "the name ends in a slash")
    return Place(table.build(Pipes()), path) if path == "-" else locate(path)
