"""Copying and moving a file or a tree, between any two places."""

from collections.abc import Callable, Iterable

from tffs.defaults import moving, streaming
from tffs.defaults.metadata import is_absence, isdir
from tffs.defaults.places import Place, is_same, refuse_overlap
from tffs.defaults.streaming import Begun, Job
from tffs.errors import naming
from tffs.ops import Progress


def copy(source: Place, target: Place, progress: Progress | None = None) -> None:
    """Make `target` a copy of `source`. A tree is merged into a directory that exists."""
    if not _was_a_file(streaming.copy_one, Job(source, target), progress):
        copy_tree(source, target, progress)


def copy_tree(source: Place, target: Place, progress: Progress | None = None) -> None:
    begin_tree_copy(source, target, is_watched=bool(progress)).complete(progress)


def begin_tree_copy(source: Place, target: Place, is_watched: bool = False) -> Begun:
    """The plugin's own op does it all, unless someone wants to hear of each file."""
    if source.ops is not target.ops or is_watched or "copy_tree" not in source.ops.own:
        return streaming.begin_tree_copy(source, target)
    refuse_overlap(source, target)
    source.ops.copy_tree(source.uri, target.uri)
    return Begun()


def move(source: Place, target: Place, progress: Progress | None = None) -> None:
    """Move `source` to `target`. It is deleted only once its copy is whole."""
    if not _was_a_file(_move_file, Job(source, target), progress):
        move_tree(source, target, progress)


def move_tree(source: Place, target: Place, progress: Progress | None = None) -> None:
    begin_tree_move(source, target).complete(progress)


def begin_tree_move(source: Place, target: Place) -> Begun:
    if source.ops is not target.ops:
        return moving.begin_tree_move(source, target)
    if is_same(source, target):
        source.ops.stat(source.uri)
    else:
        refuse_overlap(source, target)
        source.ops.rename_tree(source.uri, target.uri)
    return Begun()


def move_many(jobs: Iterable[Job], progress: Progress | None = None) -> None:
    """Move files side by side, in bounded memory."""
    streaming.copy_many(jobs, progress, copy=_move_file)


def _was_a_file(
    work: Callable[[Job, Progress | None], None], job: Job, progress: Progress | None
) -> bool:
    """Do `work`, unless the source is a directory."""
    # Just trying saves a request, but a native plugin may copy a directory as an empty file.
    own = job.source.ops.own
    if "scan" not in own and "stat" in own and isdir(*job.source):
        return False
    try:
        work(job, progress)
    except OSError as error:
        # An error that names both ends, as that of a rename does, may be about the target.
        names_source = (error.filename, error.filename2) == (job.source.uri, None)
        says_so = isinstance(error, IsADirectoryError) and names_source
        if says_so or (is_absence(error) and isdir(*job.source)):
            return False
        raise
    return True


def _move_file(job: Job, progress: Progress | None) -> None:
    source, target, _ = job
    with naming(source.uri):
        if is_same(source, target):
            source.ops.stat(source.uri)
        elif source.ops is target.ops:
            source.ops.rename_file(source.uri, target.uri)
        else:
            moving.move_file_by_copy(source, target, progress)
