"""The simplest use of each op, which tells an op that is lacking from one that shirks."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from tffs import uris
from tffs.ops import OP_NAMES

from .journal import Journal
from .results import Failure, Unsupported

if TYPE_CHECKING:
    from .trial import Trial


def _with_file(t: Trial) -> Trial:
    t.write("f", b"x")
    return t


def _on_writer(op: str, *args: object) -> Callable[[Trial], object]:
    return lambda t: t.writer("new").attempt(op, *args).result()


def _on_file(op: str, *args: object) -> Callable[[Trial], object]:
    return lambda t: _with_file(t).call(op, "f", *args)


def _on_directory(op: str) -> Callable[[Trial], object]:
    return lambda t: (t.call("create_dir", "d"), t.call(op, "d"))


def _on_new(op: str) -> Callable[[Trial], object]:
    return lambda t: t.call(op, "new")


_USES: dict[str, Callable[[Trial], object]] = {
    "read": lambda t: _with_file(t).attempt_read("f", 1).result(),
    "append": _on_writer("append", memoryview(b"x")),
    **{op: _on_writer(op) for op in ("tell", "flush", "sync", "close")},
    **{op: _on_new(op) for op in ("new_writable_file", "new_appendable_file")},
    **{op: _on_new(op) for op in ("create_dir", "recursively_create_dir")},
    **{op: _on_directory(op) for op in ("delete_dir", "delete_recursively", "get_children")},
    **{op: _on_file(op, "g") for op in ("rename_file", "copy_file")},
    **{op: _on_file(op) for op in ("new_random_access_file", "delete_file")},
    **{op: _on_file(op) for op in ("path_exists", "stat", "is_directory", "get_file_size")},
    "get_matching_paths": lambda t: t.call("get_matching_paths", "*"),
    "new_read_only_memory_region_from_file": _on_file("new_read_only_memory_region_from_file"),
}
_known: dict[str, bool] = {}
"""A process judges one plugin, so each op is tried once."""


def works(trial: Trial, op: str) -> bool:
    is_default = op in OP_NAMES and op not in trial.ops.own
    if is_default or op not in _USES or trial.has("read_only"):
        return False
    if op not in _known:
        folder = uris.join(trial.run_folder, os.urandom(4).hex())
        aside = replace(trial, folder=folder, journal=Journal(), tolerates_unimplemented=True)
        try:
            aside.make_parent("")
            _USES[op](aside)
            _known[op] = True
        except Failure, Unsupported:
            _known[op] = False
        aside.release()
        aside.journal.file.close()
    return _known[op]
