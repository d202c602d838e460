"""Listing and deleting trees on the local disk, at any depth, following no link."""

import contextlib
import errno
import os
import stat as modes
from collections.abc import Iterator

from tffs.defaults.deleting import refuse_dots
from tffs.errors import Code, combined, from_status, with_undeleted
from tffs.ops import DIRECTORY, FILE, Stat

_OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def describe(result: os.stat_result, is_link: bool = False) -> Stat:
    mode = result.st_mode
    is_dir = modes.S_ISDIR(mode)
    extra = {
        "created": result.st_ctime,
        "mode": mode,
        "uid": result.st_uid,
        "gid": result.st_gid,
        "ino": result.st_ino,
        "nlink": result.st_nlink,
    }
    size = 0 if is_dir else result.st_size
    # This takes half the time of Stat(...).
    return tuple.__new__(Stat, (size, result.st_mtime_ns, is_dir, is_link, None, extra))


def scan(top: str, recursive: bool, prefix: str, detail: bool) -> Iterator[tuple[str, Stat]]:
    pending = [(top, "")]
    while pending:
        folder, base = pending.pop()
        try:
            entries = os.scandir(folder)
        except FileNotFoundError:
            if base:  # Deleted since it was listed.
                continue
            raise
        with entries:
            for entry in entries:
                name = base + entry.name
                if prefix and not name.startswith(prefix):
                    continue
                if not detail and entry.is_file(follow_symlinks=False):
                    yield name, FILE
                    continue
                is_known = not detail and entry.is_dir(follow_symlinks=False)
                stat = DIRECTORY if is_known else _look_at(entry)
                if stat is None:
                    continue
                yield name, stat
                if recursive and stat.is_dir and not stat.is_link:
                    pending.append((entry.path, name + "/"))


def _look_at(entry: os.DirEntry[str]) -> Stat | None:
    try:
        return describe(entry.stat(), entry.is_symlink())
    except OSError as error:
        if entry.is_symlink():  # It dangles or loops, and is listed as itself.
            return Stat(is_link=True)
        if error.errno == errno.ENOENT:
            return None
        raise


def delete(top: str) -> None:
    if not modes.S_ISDIR(os.lstat(top).st_mode):
        return os.unlink(top)
    refuse_dots(top)
    files_left: list[OSError] = []
    dirs_left: list[OSError] = []
    _empty(top, files_left, dirs_left)
    with _noting(dirs_left, top):
        os.rmdir(top)
    if files_left or dirs_left:
        raise with_undeleted(combined(files_left + dirs_left), len(files_left), len(dirs_left))


def _empty(path: str, files_left: list[OSError], dirs_left: list[OSError]) -> None:
    """Walks with one descriptor, so a folder that is swapped for a link is never entered."""
    here = os.open(path, _OPEN_FOLDER)
    try:
        trail = [(os.fstat(here), _delete_files(here, path, files_left))]
        while True:
            if folders := trail[-1][1]:
                below = f"{path}/{(name := folders.pop())}"
                with _noting(dirs_left, below):
                    os.stat(f"{name}/..", dir_fd=here)  # Never enter what cannot be left.
                    here, path = _step(here, name), below
                    trail.append((os.fstat(here), left := []))
                    left += _delete_files(here, path, files_left)
                continue
            trail.pop()
            if not trail:
                return
            here = _step(here, "..")
            if not os.path.samestat(os.fstat(here), trail[-1][0]):
                raise from_status(Code.ABORTED, "the folder was moved while it was deleted", path)
            with _noting(dirs_left, path):
                os.rmdir(os.path.basename(path), dir_fd=here)
            path = os.path.dirname(path)
    finally:
        os.close(here)


def _step(here: int, name: str) -> int:
    there = os.open(name, _OPEN_FOLDER, dir_fd=here)
    os.close(here)
    return there


def _delete_files(folder: int, path: str, failures: list[OSError]) -> list[str]:
    """Delete all in a folder but its folders, whose names are returned."""
    folders = []
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            folders.append(entry.name)
        else:
            with _noting(failures, f"{path}/{entry.name}"):
                os.unlink(entry.name, dir_fd=folder)
    return folders


@contextlib.contextmanager
def _noting(failures: list[OSError], path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        pass
    except OSError as error:
        error.filename = path
        failures.append(error)
