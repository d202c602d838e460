"""Defaults for copying and moving: `streaming` and `moving` within one filesystem."""

import errno

from tffs.defaults import moving, streaming
from tffs.defaults.declare import FullOps, default
from tffs.defaults.metadata import isdir
from tffs.defaults.places import Place, is_same, refuse_overlap
from tffs.errors import Code, code_of, from_errno


@default("new_random_access_file", "new_writable_file")
def copy_file(ops: FullOps, source: str, target: str) -> None:
    refuse_overlap(Place(ops, source), Place(ops, target))
    streaming.stream_file(Place(ops, source), Place(ops, target))


@default("copy_file", "delete_file", "stat")
def rename_file(ops: FullOps, source: str, target: str) -> None:
    if ops.is_directory(source):
        raise from_errno(errno.EISDIR, source)
    if not is_same(Place(ops, source), Place(ops, target)):
        moving.move_file_by_copy(Place(ops, source), Place(ops, target))


@default("scan", "copy_file", "recursively_create_dir")
def copy_tree(ops: FullOps, source: str, target: str) -> None:
    streaming.begin_tree_copy(Place(ops, source), Place(ops, target)).complete()


@default("copy_tree", "delete_recursively")
def rename_tree(ops: FullOps, source: str, target: str) -> None:
    old, new = Place(ops, source), Place(ops, target)
    if not ops.is_directory(source):
        raise from_errno(errno.ENOTDIR, source)
    if is_same(old, new):
        return
    refuse_overlap(old, new)
    if "rename_file" in ops.own and not isdir(ops, target):
        try:
            return ops.rename_file(source, target)  # Moves a directory whole, or refuses.
        except OSError as error:
            if code_of(error) not in (Code.FAILED_PRECONDITION, Code.UNIMPLEMENTED):
                raise
    moving.begin_tree_move(old, new).complete()
