"""The default for making a chain of directories."""

import errno

from tffs import uris
from tffs.defaults.declare import FullOps, default
from tffs.errors import from_errno


@default("path_exists", "is_directory", "create_dir")
def recursively_create_dir(ops: FullOps, uri: str) -> None:
    missing = []
    while not ops.path_exists(uri):
        missing.append(uri)
        uri = uris.parent(uri)
        # Plugins for buckets cannot be asked about the level above a bucket.
        if uri == missing[-1] or not uris.split(uri)[1]:
            break
    else:
        _require_directory(ops, uri)
    for directory in reversed(missing):
        try:
            ops.create_dir(directory)
        except FileExistsError:  # Someone else is making the same tree.
            _require_directory(ops, directory)


def _require_directory(ops: FullOps, uri: str) -> None:
    if not ops.is_directory(uri):
        raise from_errno(errno.ENOTDIR, uri)
