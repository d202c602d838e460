"""sync: make one tree like another, with the fewest changes."""

import errno
from functools import partial
from typing import NamedTuple

import click

from tffs import parallel, uris
from tffs.cli import output
from tffs.cli.arguments import URI, FileCommand, locate, root_option
from tffs.cli.changing import root_refusal
from tffs.cli.comparing import Tree, differing
from tffs.cli.exits import attempt
from tffs.cli.progress import progress_bar
from tffs.defaults import streaming
from tffs.defaults.aliases import refuse_aliases
from tffs.defaults.declare import FullOps
from tffs.defaults.metadata import exists, isdir
from tffs.defaults.places import Place, below
from tffs.errors import from_errno


class Holdings(NamedTuple):
    """What a target has, sorted by what the source has."""

    exists: bool
    shared: Tree
    in_the_way: Tree
    """A file where the source has a directory, or the reverse, and all below it."""
    extra: Tree


@click.command(cls=FileCommand)
@click.option("--delete", is_flag=True, help="Delete what only TARGET has.")
@click.option("-n", "--dry-run", is_flag=True, help="Print the changes, and make none.")
@click.option("-v", "--verbose", is_flag=True, help="Print the changes.")
@click.option("--trust-times", is_flag=True, help="Skip a file whose copy is as big and newer.")
@click.option("-r", expose_value=False, is_flag=True, hidden=True)  # For rsync's users.
@root_option
@click.argument("source", type=URI)
@click.argument("target", type=URI)
def sync(source: str, target: str, delete: bool, dry_run: bool, **flags: bool) -> None:
    """Give the directory TARGET the content of the directory SOURCE.

    Files of equal size are compared by checksum or by content. Run it again to finish a sync
    that was interrupted.
    """
    with attempt(source):
        old, new = locate(source), locate(target)
        _refuse_overlap(old, new)
        if delete and not flags["no_preserve_root"] and _is_everything(new):
            raise root_refusal(target)
        wanted = _list_source(old, new)
        with attempt(target):
            held = _list_target(new, wanted)
            if held.in_the_way and not delete:
                cause = "one side has a file and the other a directory; --delete replaces it"
                raise from_errno(errno.EEXIST, uris.join(new.uri, min(held.in_the_way)), cause)
            changed = differing(old, wanted, new, held.shared, flags["trust_times"])
            extra = held.extra if delete else {}
            if any(stat.is_link for stat in (*wanted.values(), *held.shared.values())):
                _refuse_aliases(old, new, wanted, changed, held.in_the_way | extra)
            if dry_run or flags["verbose"]:
                _show("delete", new, held.in_the_way)
                _show("copy", new, changed)
                _show("delete", new, extra)
            if not dry_run:
                _delete(new, held.in_the_way)
                if changed or not held.exists:
                    _copy(old, new, _with_parents(changed, wanted))
                _delete(new, extra)  # Last, so that a renamed file is never missing altogether.
                _keep_emptied(new, wanted, extra)


def _refuse_overlap(source: Place, target: Place) -> None:
    """Unlike a copy, a sync must not go upward either: it would delete its own source."""
    if source.ops is target.ops:
        old, new = (ops.translate_name(uri) for ops, uri in (source, target))
        if old == new or uris.is_inside(old, new) or uris.is_inside(new, old):
            raise from_errno(errno.EINVAL, target.uri, f"it overlaps {source.uri}")


def _refuse_aliases(
    source: Place, target: Place, wanted: Tree, changed: Tree, doomed: Tree
) -> None:
    refuse_aliases(
        {below(target, n): below(source, n) for n, stat in wanted.items() if not stat.is_dir},
        written=[below(target, name) for name, stat in changed.items() if not stat.is_dir],
        deleted=[below(target, name) for name, stat in doomed.items() if not stat.is_link],
    )


def _is_everything(place: Place) -> bool:
    """The whole disk, or all buckets: what `$DIR/` or `s3://$BUCKET` becomes if that is unset."""
    return not uris.split(place.uri)[1].strip("/") or place.ops.translate_name(place.uri) == "/"


def _list_source(source: Place, target: Place) -> Tree:
    # Some plugins list a missing directory as an empty one, and --delete would then match that.
    if not source.ops.is_directory(source.uri):
        raise from_errno(errno.ENOTDIR, source.uri, "use cp for one file")
    return streaming.list_tree(source, target)


def _list_target(target: Place, wanted: Tree) -> Holdings:
    held = Holdings(isdir(*target), {}, {}, {})
    if not held.exists and exists(*target):
        raise from_errno(errno.ENOTDIR, target.uri)
    pending = [("", target.uri)] if held.exists else []
    parents = set(map(_parent, wanted))
    for link, directory in pending:
        for relative, stat in target.ops.scan(directory, recursive=True):
            name = link + relative
            if name in wanted and wanted[name].is_dir == stat.is_dir:
                held.shared[name] = stat
                if stat.is_dir and stat.is_link:
                    pending.append((f"{name}/", uris.join(target.uri, name)))
            elif stat.is_dir and name in parents:  # The source has both it and a file of its name.
                continue
            elif not link:  # Files are written through a link, but never deleted through one.
                blocks = name in wanted or _parent(name) in held.in_the_way
                (held.in_the_way if blocks else held.extra)[name] = stat
    for name in held.in_the_way:  # A bucket can hold a file and a directory of one name.
        held.shared.pop(name, None)
    return held


def _with_parents(part: Tree, whole: Tree) -> Tree:
    names = set(part)
    for name in reversed(whole):
        if name in names:
            names.add(_parent(name))
    return {n: stat for n, stat in whole.items() if n in (names if stat.is_dir else part)}


def _copy(source: Place, target: Place, tree: Tree) -> None:
    jobs = streaming.prepare_tree(source, target, tree)
    with progress_bar(job.size or 0 for job in jobs) as progress:
        streaming.copy_many(jobs, progress)


def _delete(target: Place, doomed: Tree) -> None:
    tops = {below(target, n).uri: stat for n, stat in doomed.items() if _parent(n) not in doomed}
    if files := [uri for uri, stat in tops.items() if not stat.is_dir]:
        target.ops.delete_files(files)
    directories = [uri for uri, stat in tops.items() if stat.is_dir]
    parallel.each(partial(_delete_tree, target.ops), directories, target.ops.concurrency)


def _delete_tree(ops: FullOps, uri: str) -> None:
    ops.delete_recursively(uri)
    if "flat_names" in ops.traits and exists(ops, uri):  # An object has its name too.
        ops.delete_recursively(uri)


def _keep_emptied(target: Place, wanted: Tree, deleted: Tree) -> None:
    """In a bucket, a directory goes with its last file."""
    if "implicit_directories" in target.ops.traits:
        emptied = set(map(_parent, deleted)) & (wanted.keys() - set(map(_parent, wanted)))
        folders = [below(target, name).uri for name in emptied if wanted[name].is_dir]
        parallel.each(target.ops.recursively_create_dir, folders, target.ops.concurrency)


def _show(action: str, target: Place, tree: Tree) -> None:
    names = sorted(name + "/" * stat.is_dir for name, stat in tree.items())
    output.show_rows(((action, uris.join(target.uri, name)) for name in names), separator=" ")


def _parent(name: str) -> str:
    return name.rpartition("/")[0].rstrip("/")
