"""Moving by copying. The source is deleted only once its copy is known to be whole and apart."""

import contextlib
import errno
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from tffs import parallel, uris
from tffs.defaults import streaming
from tffs.defaults.declare import FullOps, takes
from tffs.defaults.deleting import delete_listed, refuse_dots
from tffs.defaults.listing import stat_if_present
from tffs.defaults.metadata import exists
from tffs.defaults.namesakes import one_for_each_name
from tffs.defaults.places import Place, refuse_overlap
from tffs.defaults.streaming import Begun, Job
from tffs.errors import Code, from_errno, from_status
from tffs.ops import DIRECTORY, Progress, Stat

_SECOND = 10**9


def move_file_by_copy(source: Place, target: Place, progress: Progress | None = None) -> None:
    before = {source.uri: (stat := source.ops.stat(source.uri))}
    may_be_one_file = _resembles(target, stat)
    streaming.copy_one(Job(source, target, stat.size), progress)
    if may_be_one_file:
        _look_again(source.ops, before, source.uri)
        _delete_unless_it_is(source, target, stat)
    else:
        delete_copied(source.ops, before, [source.uri])


def begin_tree_move(source: Place, target: Place) -> Begun:
    refuse_dots(source.uri)
    refuse_occupied(target)
    refuse_overlap(source, target)
    entries = list(streaming.entries_below(source))
    tree = one_for_each_name(entries, partial(uris.join, source.uri), target.ops)

    def finish() -> None:
        _require_unchanged(source, _states(streaming.entries_below(source)) == _states(entries))
        copied = [(uris.join(source.uri, name), stat) for name, stat in entries]
        before = {uri: stat for uri, stat in copied if not stat.is_dir or stat.is_link}
        top = DIRECTORY if "flat_names" in source.ops.traits else source.ops.stat(source.uri)
        delete = partial(_delete_versions, source.ops, before)
        delete_listed(source.ops, [(source.uri, top), *copied], delete)
        if not tree:  # An empty target may have been the source by another name.
            streaming.prepare_tree(source, target, tree)

    return Begun(streaming.prepare_tree(source, target, tree), finish)


def delete_copied(ops: FullOps, before: Mapping[str, Stat], files: Sequence[str]) -> None:
    """Delete files, unless one is no longer as it was `before` its copy."""
    parallel.each(partial(_look_again, ops, before), files, min(ops.concurrency, len(files)))
    _delete_versions(ops, before, files)


def _look_again(ops: FullOps, before: Mapping[str, Stat], uri: str) -> None:
    now = stat_if_present(ops, uri)
    _require_unchanged(Place(ops, uri), bool(now and _state(now) == _state(before[uri])))


def _delete_versions(ops: FullOps, before: Mapping[str, Stat], files: Sequence[str]) -> None:
    """Where the store can, it spares even a file that is written after the last look."""
    delete: Callable[..., None] = ops.delete_files
    if takes(delete, "versions"):
        delete = partial(delete, versions={uri: before[uri].version for uri in files})
    delete(files)


def _state(stat: Stat) -> tuple[bool, int, object]:
    """Not all of `extra`, which also changes as other links to the file come and go."""
    return stat.is_dir, stat.size, stat.version or stat.mtime_ns


def _states(entries: Iterable[tuple[str, Stat]]) -> set[object]:
    return {(name, _state(stat)) for name, stat in entries}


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


def _delete_unless_it_is(source: Place, target: Place, stat: Stat) -> None:
    """Only deleting one of two names shows whether the other goes too, so keep a spare."""
    ops, spare = source.ops, uris.temporary_sibling(source.uri)
    ops.copy_file(source.uri, spare)
    with parallel.shielded():
        _delete_versions(ops, {source.uri: stat}, [source.uri])
        is_apart = exists(*target)
        if not is_apart:
            ops.copy_file(spare, source.uri)
        ops.delete_file(spare)
    _require_unchanged(source, is_apart)
