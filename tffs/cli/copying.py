"""cp and mv: working out where each source goes. `tffs.transfer` takes it there."""

import contextlib
import errno
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import click

from tffs import transfer, uris
from tffs.cli.arguments import (
    URI,
    FileCommand,
    examine,
    locate,
    recursive_option,
    root_option,
    try_each,
)
from tffs.cli.changing import require_removable
from tffs.cli.exits import attempt
from tffs.cli.pipes import stream
from tffs.cli.progress import file_sizes, progress_bar
from tffs.defaults import streaming
from tffs.defaults.aliases import refuse_aliases
from tffs.defaults.metadata import isdir
from tffs.defaults.places import Place, below
from tffs.defaults.streaming import Begun, Job
from tffs.errors import from_errno
from tffs.ops import Progress, Stat


class Step(NamedTuple):
    argument: str
    stat: Stat
    job: Job


def _transfer_command(function: Callable[..., None]) -> click.Command:
    text = "Make TARGET the source's new name, even if it is a directory."
    for add in (
        click.argument("target", type=URI),
        click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=URI),
        click.option("-T", "--no-target-directory", "exact", is_flag=True, help=text),
        recursive_option,
    ):
        function = add(function)
    return click.command(cls=FileCommand)(function)


@_transfer_command
def cp(sources: Sequence[str], target: str, recursive: bool, exact: bool) -> None:
    """Copy SOURCE to TARGET, or each SOURCE into the directory TARGET.

    TARGET is a directory if it is one or ends in a slash. DIR/. stands for what is in DIR,
    and - for standard input or output.
    """
    if "-" in (*sources, target):
        _copy_with_pipe(sources, target)
        return
    with attempt(target):
        steps = _plan(sources, target, recursive, exact)
        files = _files(steps)
        refuse_aliases({job.target: job.source for job in files})
        with _progress_of(steps) as progress:
            streaming.copy_many(files, progress)
            begin = partial(transfer.begin_tree_copy, is_watched=bool(progress))
            for batch in _batches(steps):
                _take_trees(begin, batch, progress)


@_transfer_command
@root_option
def mv(
    sources: Sequence[str], target: str, recursive: bool, exact: bool, no_preserve_root: bool
) -> None:
    """Move SOURCE to TARGET, or each SOURCE into the directory TARGET.

    TARGET is a directory if it is one or ends in a slash. A source is deleted only once its
    copy is whole.
    """
    if "-" in (*sources, target):
        raise click.UsageError("A pipe cannot be moved: use cp, or ./- for a file of that name.")
    for source in sources if recursive else ():
        require_removable(source, no_preserve_root)
    with attempt(target):
        steps = _plan(sources, target, recursive, exact)
        copied = [job for job in _files(steps) if job.source.ops is not job.target.ops]
        refuse_aliases({job.target: job.source for job in copied})
        with _progress_of(steps) as progress:
            for batch in _batches(steps):
                # A link goes before what it may point to.
                links = [step for step in batch if step.stat.is_link]
                others = [step for step in batch if not step.stat.is_link]
                transfer.move_many(_files(links), progress)
                _take_trees(transfer.begin_tree_move, links + others, progress)
                transfer.move_many(_files(others), progress)


def _copy_with_pipe(sources: Sequence[str], target: str) -> None:
    if target != "-" and len(sources) > 1:
        raise click.UsageError("Standard input has no name, so it must be the only source.")
    for source in sources:
        bar = contextlib.nullcontext() if target == "-" else progress_bar(())
        with attempt(source if target == "-" else target), bar as progress:
            if target != "-" and _is_directory(target):
                raise from_errno(errno.EISDIR, target, "standard input needs a file's name")
            stream(source, target, progress)


def _plan(sources: Sequence[str], target: str, recursive: bool, exact: bool) -> list[Step]:
    """A bad source is reported and left out."""
    if exact and len(sources) > 1:
        raise click.UsageError("-T takes one source.")
    new, goes_into = locate(target), not exact and _goes_into(sources, target)
    steps: list[Step] = []
    taken: set[str] = set()
    for source, stat in try_each(partial(_admit, recursive), sources):
        with attempt(source):
            name, place = uris.name((old := locate(source)).uri), new
            if goes_into and not (stat.is_dir and name in ("", ".", "..")):
                place = below(new, name)
                if name in taken:
                    raise from_errno(errno.EEXIST, source, f"another source goes to {place.uri}")
                taken.add(name)
            steps.append(Step(source, stat, Job(old, place, stat.size)))
    if steps and goes_into and "implicit_parents" not in new.ops.traits and not isdir(*new):
        new.ops.recursively_create_dir(new.uri)
    return steps


def _goes_into(sources: Sequence[str], target: str) -> bool:
    """Whether the sources keep their names, below `target`."""
    is_one = len(sources) == 1
    # `old/ new/` gives one directory a new name, unless there is a `new` to put it in.
    if target.endswith("/") and not (is_one and sources[0].endswith("/")):
        return True
    if _is_directory(target):
        return True
    if is_one:
        return False
    raise from_errno(errno.ENOTDIR, target, "end it in a slash to make it")


def _is_directory(target: str) -> bool:
    try:
        return isdir(*locate(target))
    except PermissionError:  # A key that may not list a bucket may still write to it.
        return False


def _admit(recursive: bool, source: str) -> Stat:
    stat = examine(source)
    if stat.is_dir and not recursive:
        raise from_errno(errno.EISDIR, source, "add -r to take it")
    return stat


def _files(steps: Sequence[Step]) -> list[Job]:
    return [step.job for step in steps if not step.stat.is_dir]


def _batches(steps: Sequence[Step]) -> list[Sequence[Step]]:
    """All at once, unless one end lies in another: then the files, and each tree in turn."""
    trees = [step for step in steps if step.stat.is_dir]
    sources = [step.job.source.uri for step in steps]
    if uris.are_apart(sources) and uris.are_apart(step.job.target.uri for step in steps):
        return [steps]
    return [[step for step in steps if not step.stat.is_dir], *([tree] for tree in trees)]


def _progress_of(steps: Sequence[Step]) -> contextlib.AbstractContextManager[Progress | None]:
    return progress_bar(size for step in steps for size in file_sizes(step.job.source, step.stat))


def _take_trees(
    begin: Callable[[Place, Place], Begun], steps: Sequence[Step], progress: Progress | None
) -> None:
    """Side by side. One that is refused does not stop the others."""
    trees = {step.argument: step.job for step in steps if step.stat.is_dir}
    begun = dict(try_each(lambda tree: begin(trees[tree].source, trees[tree].target), list(trees)))
    streaming.copy_many([file for tree in begun.values() for file in tree.files], progress)
    try_each(lambda tree: begun[tree].finish(), list(begun))
