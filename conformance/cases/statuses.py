"""Statuses of paths that an op cannot take."""

from collections.abc import Collection
from typing import NamedTuple

from tffs.errors import Code

from ..calls import NOT_FOUND, OK, REFUSED, Answer, check
from ..catalog import case
from ..fence import CHANGING, CREATING, NEW_WRITER
from ..trees import DIR, OPEN, Tree
from ..trial import Trial
from .reading import MAP, TEN


class Place(NamedTuple):
    path: str
    given: Tree
    words: str


PLACES = {
    "missing": Place("x", {}, "a missing path"),
    "missing_parent": Place("missing/x", {}, "a path whose parent is missing"),
    "file": Place("f", {"f": TEN}, "a file"),
    "open_file": Place("f", {"f": OPEN}, "a file that was just created"),
    "empty_dir": Place("d", {"d": DIR}, "an empty directory"),
    "full_dir": Place("d", {"d/f": TEN}, "a directory that holds a file"),
    "through_file": Place("f/x", {"f": TEN}, "a path through a file"),
}

_ABSENT = {"missing": NOT_FOUND, "missing_parent": NOT_FOUND, "through_file": REFUSED}
_DIRECTORIES = ("empty_dir", "full_dir")
_FILES = ("file", "open_file")
_WANTS_FILE = _ABSENT | dict.fromkeys(_DIRECTORIES, REFUSED)
_WANTS_DIRECTORY = _ABSENT | dict.fromkeys(_FILES, REFUSED)
_WANTS_ROOM = {"missing_parent": NOT_FOUND, "through_file": REFUSED}
_WANTS_ROOM_FOR_FILE = _WANTS_ROOM | dict.fromkeys(_DIRECTORIES, REFUSED)

REFUSALS: dict[str, dict[str, Code]] = {
    "new_random_access_file": _WANTS_FILE,
    "new_writable_file": _WANTS_ROOM_FOR_FILE,
    "new_appendable_file": _WANTS_ROOM_FOR_FILE,
    MAP: _WANTS_FILE,
    "create_dir": _WANTS_ROOM | dict.fromkeys((*_FILES, *_DIRECTORIES), Code.ALREADY_EXISTS),
    "recursively_create_dir": dict.fromkeys((*_FILES, "through_file"), REFUSED),
    "delete_file": _WANTS_FILE,
    "delete_dir": _WANTS_DIRECTORY | {"full_dir": REFUSED},
    "delete_recursively": _ABSENT,
    "path_exists": _ABSENT,
    "stat": _ABSENT,
    "is_directory": _ABSENT,
    "get_file_size": _WANTS_FILE,
    "get_children": _WANTS_DIRECTORY,
    "rename_from": _ABSENT,  # A directory may be refused or moved: see the move cases.
    "rename_to": _WANTS_ROOM_FOR_FILE,
    "copy_from": _WANTS_FILE,
    "copy_to": _WANTS_ROOM,  # A directory may be refused or copied into.
}
"""The header's status for each use of a path. Every other pair succeeds."""

_TARGETS = ("rename_to", "copy_to")


def allowed(use: str, place: str, traits: Collection[str]) -> set[Code]:
    """The statuses that a plugin with these traits may give."""
    code = REFUSALS[use].get(place, OK)
    creates = use in CREATING or use in _TARGETS
    if "implicit_parents" in traits and creates and place == "missing_parent":
        return {OK}
    if "flat_names" in traits and place == "through_file":
        return {code, NOT_FOUND, OK} if creates else {code, NOT_FOUND}
    if "flat_names" in traits and place in _DIRECTORIES and use in (*NEW_WRITER, *_TARGETS):
        return {code, OK}
    return {code}


def _attempt(t: Trial, use: str, path: str) -> Answer:
    verb, _, role = use.rpartition("_")
    if verb in ("rename", "copy"):
        return t.attempt(f"{verb}_file", *((path, "other") if role == "from" else ("other", path)))
    if use == "new_random_access_file" and t.has("lazy_open"):
        return t.attempt_read(path, 1)
    return t.attempt(use, path)


def refusal(t: Trial, use: str, place: str, given: Tree) -> None:
    path = PLACES[place].path
    answer = _attempt(t, use, path)
    if use == "is_directory" and place == "through_file" and answer.ok:
        # TensorFlow's plugins give FAILED_PRECONDITION for a file too, which reads as false.
        return check(answer.call, answer.value, False)
    if not answer.expect(*allowed(use, place, t.ops.traits)).ok:
        return t.expect_tree(given)
    if use in NEW_WRITER:  # A trait let it through, and what was there must not suffer.
        answer.value.finish()
    if place == "missing_parent":
        t.expect_children("missing", ["x"])
    for name, content in PLACES[place].given.items():
        if isinstance(content, bytes):
            t.expect_content(name, content)


def _declare(use: str, place: str, code: Code) -> None:
    verb, _, role = use.rpartition("_")
    moves = verb in ("rename", "copy")
    subject = f"`{verb}_file` {role}" if moves else f"`{use}` of"
    contract = f"{subject} {PLACES[place].words} gives {code.name} and changes nothing"
    for trait in ("implicit_parents", "flat_names"):
        if (codes := allowed(use, place, [trait])) != {code}:
            contract += f" (with `{trait}`: {' or '.join(c.name for c in sorted(codes))})"
    given = dict(PLACES[place].given)
    if moves and (use in _TARGETS or place != "missing"):
        given["other"] = b"other"
    only_reads = not moves and use not in CHANGING and place != "open_file"
    id = f"status.{'region' if use == MAP else use}.{place}"
    case(id, f"{contract}.", given, only_reads=only_reads, use=use, place=place, given=given)(
        refusal
    )


for use, codes in REFUSALS.items():
    for place, code in codes.items():
        _declare(use, place, code)
