"""Each optional op against its default."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any

from tffs.defaults import DEFAULTS

from ..calls import Answer, check
from ..catalog import case
from ..fence import CHANGING
from ..trees import DIR, Tree
from ..trial import Trial
from .globbing import attempt_glob
from .reading import MAP, TEN

_TREE: Tree = {"f": TEN, "empty": b"", "d/g": 70_000, "d/e": DIR}
_PATHS = [("f",), ("empty",), ("d",), ("d/e",), ("missing",)]

# Only uses for which the contract allows one answer.
_USES: dict[str, list[tuple[Any, ...]]] = {
    "path_exists": _PATHS,
    "paths_exist": [([path for (path,) in _PATHS],)],
    "is_directory": _PATHS,
    "get_file_size": _PATHS,
    "get_children": _PATHS,
    "scan": _PATHS,
    "get_matching_paths": [("*",), ("*/*",), ("[d-e]*",), ("d/?",), ("missing",)],
    MAP: [*_PATHS, ("d/g",)],
    "read_range": [*_PATHS, ("d/g", 65_000, 66_000), ("d/g", -7)],
    "read_ranges": [("d/g", [(9, 99), (0, 5), (69_999, None)])],
    "recursively_create_dir": [("d/e/x/y",), ("d",), ("f",)],
    "delete_files": [(["f", "missing", "d/g"],)],
    "delete_recursively": [("d",), ("f",), ("missing",)],
    "copy_file": [("d/g", "f"), ("empty", "d/e/new"), ("missing", "f")],
    "rename_file": [("d/g", "f"), ("empty", "d/e/new"), ("missing", "f")],
    "copy_tree": [("d", "copy")],
    "rename_tree": [("d", "moved")],
}


def _comparable(t: Trial, op: str, answer: Answer) -> tuple[str, object]:
    value = answer.value
    if answer.ok and op == "scan":
        value = sorted((name, stat.is_dir or stat.size) for name, stat in value)
    elif answer.ok and op in ("get_children", "get_matching_paths"):
        value = sorted(name.replace(t.folder, "<folder>") for name in value)
    elif answer.ok and op == MAP:
        value = bytes(value)
    return answer.code.name, None if op in CHANGING else value


def _snapshot(t: Trial) -> list[tuple[str, bytes | None]]:
    entries = t.call("scan", "", recursive=True)
    return sorted((n, None if s.is_dir else t.attempt_read(n, 70_001).result()) for n, s in entries)


def against_default(t: Trial, op: str) -> None:
    t.need_own(op)
    default = DEFAULTS[op]
    for primitive in {"get_children": ["scan"], "scan": ["get_children"]}.get(op, []):
        t.need_own(primitive)  # Each is the other's default.
    own, other = t.within("own"), t.within("default")
    by_default = replace(other, ops=copy.copy(t.ops), tolerates_unimplemented=True)
    setattr(by_default.ops, op, partial(default.function, t.ops))
    own.make(_TREE)
    other.make(_TREE)
    for args in _USES[op]:
        if op == "read_range" and args[0] in ("d", "d/e") and t.has("flat_names"):
            continue  # Telling a directory from a missing file would cost a second request.
        t.journal.note("by the default, then by the plugin:")
        expected, found = (
            attempt_glob(side, *args) if op == "get_matching_paths" else side.attempt(op, *args)
            for side in (by_default, own)
        )
        check(found.call, _comparable(own, op, found), _comparable(other, op, expected))
    if op in CHANGING:
        check(f"the tree after {op}", _snapshot(own), _snapshot(other))


for op in _USES:
    contract = f"A plugin's own `{op}` answers and acts as the default would."
    case(f"default.{'region' if op == MAP else op}", contract, op=op)(against_default)
