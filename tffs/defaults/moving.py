"""Moving by copying. The source is deleted only once its copy is known to be whole and apart."""

import contextlib
import errno
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from tffs import parallel, uris
from tffs.defaults import streaming
from tffs.defaults.declare import FullOps, takes
from tffs.defaults.listing import stat_if_present
from tffs.defaults.metadata import exists
from tffs.defaults.places import Place
from tffs.defaults.streaming import Job
from tffs.errors import Code, from_errno, from_status
from tffs.ops import Progress, Stat

_SECOND = 10**9


def move_file_by_copy(source: Place, target: Place, progress: Progress | None = None) -> None:
    before = source.ops.stat(source.uri)
    may_be_one_file = _resembles(target, before)
    streaming.copy_one(Job(source, target, before.size), progress)
    _require_unchanged(source, source.ops.stat(source.uri) == before)
    if may_be_one_file:
        _delete_unless_it_is(source, target)
    else:
        source.ops.delete_file(source.uri)


def move_tree_by_copy(source: Place, target: Place, progress: Progress | None = None) -> None:
    refuse_occupied(target)
    tree = streaming.copy_tree_by_file(source, target, progress)
    _require_unchanged(source, streaming.list_tree(source, target) == tree)
    source.ops.delete_recursively(source.uri)
    if not tree:  # An empty target may have been the source by another name.
        streaming.prepare_tree(source, target, tree)


def delete_copied(ops: FullOps, before: Mapping[str, Stat], files: Sequence[str]) -> None:
    """Delete files, unless one is no longer as it was `before` its copy."""

    def look_again(uri: str) -> None:
        now = stat_if_present(ops, uri)
        _require_unchanged(Place(ops, uri), bool(now and _state(now) == _state(before[uri])))

    parallel.each(look_again, files, ops.concurrency)
    delete: Callable[..., None] = ops.delete_files
    if takes(delete, "versions"):
        delete = partial(delete, versions={uri: before[uri].version for uri in files})
    delete(files)


def _state(stat: Stat) -> tuple[int, object]:
    return stat.size, stat.version or stat.mtime_ns


def refuse_occupied(target: Place) -> None:
    """A directory moves only to a free name or onto an empty directory, as on disk."""
    stat = stat_if_present(target.ops, target.uri)
    if stat is not None and not stat.is_dir:
        raise from_errno(errno.ENOTDIR, target.uri)
    if stat is not None and next(target.ops.scan(target.uri, detail=False), None):
        raise from_errno(errno.ENOTEMPTY, target.uri)


def _require_unchanged(source: Place, is_unchanged: bool) -> None:
    if not is_unchanged:
        cause = "the source was written to, or is the target too, so it was not deleted"
        raise from_status(Code.ABORTED, cause, source.uri)


def _resembles(place: Place, stat: Stat) -> bool:
    """Whether a file could be the one with `stat`, seen through a link or another plugin."""
    with contextlib.suppress(PermissionError):  # Some keys may only write.
        if found := stat_if_present(place.ops, place.uri):
            return found.size == stat.size and abs(found.mtime_ns - stat.mtime_ns) < _SECOND
    return False


def _delete_unless_it_is(source: Place, target: Place) -> None:
    """Only deleting one of two names shows whether the other goes too, so keep a spare."""
    ops, spare = source.ops, uris.temporary_sibling(source.uri)
    ops.copy_file(source.uri, spare)
    with parallel.shielded():
        ops.delete_file(source.uri)
        is_apart = exists(*target)
        if not is_apart:
            ops.copy_file(spare, source.uri)
        ops.delete_file(spare)
    _require_unchanged(source, is_apart)
