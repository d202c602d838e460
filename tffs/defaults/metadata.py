"""Defaults that answer questions about one path."""

import errno
from collections.abc import Sequence

from tffs import parallel, uris
from tffs.defaults.declare import FullOps, default
from tffs.errors import Code, code_of, from_errno


@default()
def translate_name(ops: FullOps, uri: str) -> str:
    """The cleaned path, without scheme and host, as TensorFlow's host gives it."""
    scheme, path = uris.split(uri)
    if scheme:
        path = "/" + path.partition("/")[2]
    return uris.clean(path) if path else ""


@default("stat")
def path_exists(ops: FullOps, uri: str) -> bool:
    try:
        ops.stat(uri)
    except FileNotFoundError:
        return False
    return True


@default("path_exists")
def paths_exist(ops: FullOps, paths: Sequence[str]) -> list[Code]:
    def status(uri: str) -> Code:
        try:
            return Code.OK if ops.path_exists(uri) else Code.NOT_FOUND
        except OSError as error:
            return code_of(error)

    return parallel.collect(status, paths, ops.concurrency)


@default("stat")
def is_directory(ops: FullOps, uri: str) -> bool:
    return ops.stat(uri).is_dir


@default("stat")
def get_file_size(ops: FullOps, uri: str) -> int:
    stat = ops.stat(uri)
    if stat.is_dir:
        raise from_errno(errno.EISDIR, uri)
    return stat.size


def is_absence(error: OSError) -> bool:
    """Whether an error says that nothing is at a path: it is missing, or leads through a file."""
    return code_of(error) in (Code.NOT_FOUND, Code.FAILED_PRECONDITION)


def exists(ops: FullOps, uri: str) -> bool:
    try:
        return ops.path_exists(uri)
    except OSError as error:
        if is_absence(error):
            return False
        raise


def isdir(ops: FullOps, uri: str) -> bool:
    try:
        return ops.is_directory(uri)
    except OSError as error:
        if is_absence(error):
            return False
        raise
