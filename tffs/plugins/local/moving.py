"""Moving on the local disk: a rename, or between devices a copy with links, modes and times."""

import contextlib
import errno
import os
import stat as modes

from tffs import uris
from tffs.defaults.deleting import refuse_dots
from tffs.errors import Code, from_status
from tffs.plugins.local import trees

type Contents = dict[str, tuple[int, int, int] | None]
"""What to add to a path for each entry, parents first, with the state of all but directories."""


def move(source: str, target: str) -> None:
    try:
        return os.replace(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
    refuse_dots(source)
    if os.path.lexists(target) and os.path.samestat(os.lstat(source), os.lstat(target)):
        cause = f"it is {source!r} itself, seen through another mount"
        raise from_status(Code.INVALID_ARGUMENT, cause, target)
    contents, staged = _contents(source), uris.temporary_sibling(target)
    try:
        _duplicate(source, staged, contents)
        if _contents(source) != contents:
            raise from_status(Code.ABORTED, "it was written to, so it was not moved", source)
        os.replace(staged, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            trees.delete(staged)
        if isinstance(error, OSError) and error.filename == staged:
            error.filename, error.filename2 = source, target
        raise
    for name, state in reversed(contents.items()):
        if state is None:
            os.rmdir(source + name)
        elif _state(source + name) == state:
            os.unlink(source + name)


def _contents(top: str) -> Contents:
    state = _state(top)
    names = () if state else (f"/{name}" for name, _ in trees.scan(top, True, "", False))
    return {"": state} | {name: _state(top + name) for name in names}


def _state(path: str) -> tuple[int, int, int] | None:
    found = os.lstat(path)
    return (
        None if modes.S_ISDIR(found.st_mode) else (found.st_ino, found.st_size, found.st_mtime_ns)
    )


def _duplicate(source: str, target: str, contents: Contents) -> None:
    """`shutil.copytree` recurses, and so fails on deep trees."""
    import shutil  # Slow to import, and needed only between devices.

    for name, state in contents.items():
        if state is None:
            os.mkdir(target + name, 0o700)
        elif trees.describe(os.lstat(source + name)).is_special:
            cause = "a pipe, socket or device cannot be moved to another disk"
            raise from_status(Code.FAILED_PRECONDITION, cause, source + name)
        else:
            shutil.copy2(source + name, target + name, follow_symlinks=False)
    for name in reversed([name for name, state in contents.items() if state is None]):
        shutil.copystat(source + name, target + name)
