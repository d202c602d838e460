"""Defaults for deleting many things."""

import contextlib
import errno
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import compress, groupby
from operator import itemgetter

from tffs import parallel, uris
from tffs.defaults.declare import FullOps, default
from tffs.defaults.listing import children
from tffs.defaults.metadata import exists, is_absence, isdir
from tffs.errors import Code, combined, from_errno, from_status, labelled, with_undeleted
from tffs.ops import Stat


@default("delete_file")
def delete_files(ops: FullOps, files: Iterable[str]) -> None:
    failures: list[OSError] = []

    def delete(uri: str) -> None:
        try:
            ops.delete_file(uri)
        except FileNotFoundError:
            pass
        except OSError as error:
            failures.append(labelled(error, uri))

    parallel.each(delete, files, ops.concurrency)
    if failures:
        raise combined(failures)


@default("path_exists", "is_directory", "get_children", "delete_file", "delete_dir")
def delete_recursively(ops: FullOps, uri: str) -> None:
    refuse_dots(uri)
    if not exists(ops, uri):
        return _delete_dangling_link(ops, uri)
    files_left: list[OSError] = []
    dirs_left: list[OSError] = []
    directories: list[str] = []

    def delete_or_list(path: str) -> list[str]:
        failures = files_left
        try:
            if not _survives_delete_file(ops, path):
                return []
            failures = dirs_left
            names = children(ops, path)
        except FileNotFoundError:
            return []
        except OSError as error:
            failures.append(labelled(error, path))
            return []
        directories.append(path)
        return [uris.join(path, child) for child in names]

    level = [uri]
    while level:
        below = parallel.collect(delete_or_list, level, ops.concurrency)
        level = [path for paths in below for path in paths]
    for directory in reversed(directories):
        try:
            ops.delete_dir(directory)
        except FileNotFoundError:
            pass
        except OSError as error:
            dirs_left.append(labelled(error, directory))
    if files_left or dirs_left:
        raise with_undeleted(combined(files_left + dirs_left), len(files_left), len(dirs_left))


def delete_listed(
    ops: FullOps,
    entries: Iterable[tuple[str, Stat | None]],
    delete_files: Callable[[list[str]], None],
) -> None:
    """Delete these files, then those of these directories that are empty. Links are not entered."""
    files, directories, links = [], [], set()  # With all that is behind them.
    for uri, stat in sorted(entries, key=itemgetter(0)):
        if uris.parent(uri) in links:
            links.add(uri)
        elif not (stat and stat.is_dir):
            files.append(uri)
        elif stat.is_link:
            files.append(uri)
            links.add(uri)
        elif "scan" in ops.own or _survives_delete_file(ops, uri):
            directories.append(uri)
        else:
            links.add(uri)
    if files:
        delete_files(files)
    levels = [list(level) for _, level in groupby(sorted(directories, key=_depth), _depth)]
    if "implicit_directories" in ops.traits:
        levels = list(_still_there(ops, levels))
    for level in reversed(levels):
        parallel.each(partial(_delete_if_empty, ops), level, ops.concurrency)


def _still_there(ops: FullOps, levels: list[list[str]]) -> Iterator[list[str]]:
    """Most have gone with their files, and one look settles all below a directory that has."""
    gone: set[str] = set()
    for level in levels:
        asked = [uri for uri in level if uris.parent(uri) not in gone]
        left = list(compress(asked, parallel.collect(partial(isdir, ops), asked, ops.concurrency)))
        gone.update(set(level).difference(left))
        yield left


def _depth(uri: str) -> int:
    return uri.count("/")


def _delete_if_empty(ops: FullOps, uri: str) -> None:
    try:
        ops.delete_dir(uri)
    except OSError as error:
        if not is_absence(error):  # Which covers "not empty" too.
            raise labelled(error, uri) from error.__cause__


def refuse_dots(uri: str) -> None:
    """Such a directory could be emptied, but never deleted."""
    if uris.name(uri) in (".", ".."):
        raise from_status(Code.INVALID_ARGUMENT, "refusing to delete '.' or '..'", uri)


def _delete_dangling_link(ops: FullOps, uri: str) -> None:
    """Raise unless there was one. A plugin that can delete a name twice never had it."""
    with contextlib.suppress(OSError):
        ops.delete_file(uri)
        try:
            ops.delete_file(uri)
        except FileNotFoundError:
            return
    ops.path_exists(uri)  # Raises if the path leads through a file.
    raise from_errno(errno.ENOENT, uri)


def _survives_delete_file(ops: FullOps, uri: str) -> bool:
    """Delete a file or link, and say whether a directory is there instead.

    The ABI cannot tell a link from what it points to, but `delete_file` removes the link and
    refuses a real directory. Some plugins refuse with OK, so the path is checked either way.
    """
    try:
        ops.delete_file(uri)
    except FileNotFoundError:
        pass
    except OSError as error:
        if is_absence(error) and isdir(ops, uri):
            return True
        if not is_absence(error) or exists(ops, uri):  # Or someone else has just deleted it.
            raise
    return isdir(ops, uri)
