"""Renaming and copying."""

from collections.abc import Callable
from typing import Any

from tffs.errors import Code

from ..calls import ANY_ERROR, OK, REFUSED
from ..catalog import ON_DISK, case
from ..trees import DIR, OPEN, KiB, MiB, Tree, noise
from ..trial import Trial, if_supported
from .directories import SIBLINGS
from .reading import TEN
from .statuses import allowed
from .writing import CONTENTS


def for_both(name: str, contract: str, given: Tree, **more: Any) -> Callable[..., object]:
    """Declare a case for `rename_file` and one for `copy_file`."""

    def declare(check: Callable[..., None]) -> object:
        for verb in ("rename", "copy"):
            op = f"{verb}_file"
            case(f"move.{verb}_{name}", f"`{op}` {contract}.", given, op=op, **more)(check)
        return check

    return declare


def transfer(t: Trial, op: str, before: Tree, source: str, target: str) -> None:
    t.call(op, source, target)
    after = {**before, target: before[source]}
    if op == "rename_file":
        del after[source]
        with if_supported():
            t.expect_absent(source)
    t.expect_tree(after)


_TRANSFERS: list[tuple[str, str, Tree, str, str]] = [
    ("file", "gives the target the source's bytes", {"f": TEN}, "f", "g"),
    ("open_file", "works on a file that was just created", {"f": OPEN}, "f", "g"),
    ("empty", "works on an empty file", {"f": b""}, "f", "g"),
    ("binary", "keeps every byte value", {"f": CONTENTS["every_byte"][0]}, "f", "g"),
    ("zeros", "keeps a run of zeros at the end", {"f": CONTENTS["zeros"][0]}, "f", "g"),
    ("full_blocks", "keeps a file of whole blocks", {"f": 128 * KiB}, "f", "g"),
    ("large", "keeps the last byte of a large file", {"f": 9 * MiB + 1}, "f", "g"),
    ("replaces", "replaces a shorter target", {"f": TEN, "g": b"old"}, "f", "g"),
    ("replaces_longer", "leaves no tail of a longer target", {"f": b"new", "g": 9000}, "f", "g"),
    ("replaces_same_size", "replaces a target of equal size", {"f": TEN, "g": TEN[::-1]}, "f", "g"),
    ("empty_replaces", "of an empty file empties the target", {"f": b"", "g": TEN}, "f", "g"),
    ("across", "works between directories", {"a": DIR, "a/f": TEN, "b/c": DIR}, "a/f", "b/c/f"),
    ("siblings", "spares names that begin like the source's", {**SIBLINGS, "a": TEN}, "a", "g"),
    (
        "target_siblings",
        "spares names that begin like the target's",
        {**SIBLINGS, "f": TEN},
        "f",
        "a",
    ),
    ("to_longer_name", "works to a name that begins with the source's", {"f": TEN}, "f", "f.old"),
    (
        "to_shorter_name",
        "works to a name that the source's begins with",
        {"f.tmp": TEN},
        "f.tmp",
        "f",
    ),
]
for name, contract, before, source, target in _TRANSFERS:
    for_both(name, contract, before, before=before, source=source, target=target)(transfer)


@for_both("onto_itself", "of a file onto itself fails or does nothing", {"f": TEN})
def onto_itself(t: Trial, op: str) -> None:
    t.attempt(op, "f", "f")
    t.expect_tree({"f": TEN})


@for_both("into_itself", "refuses a target that leads through the source", {"f": TEN})
def into_itself(t: Trial, op: str) -> None:
    answer = t.attempt(op, "f", "f/x").expect(*allowed("copy_to", "through_file", t.ops.traits))
    t.expect_content("f/x" if answer.ok else "f", TEN)


@for_both("missing_keeps_target", "of a missing source leaves the target as it was", {"g": TEN})
def missing_keeps_target(t: Trial, op: str) -> None:
    t.attempt(op, "f", "g").expect(Code.NOT_FOUND)
    t.expect_tree({"g": TEN})


@for_both("missing_onto_itself", "of a missing path onto itself fails", {})
def missing_onto_itself(t: Trial, op: str) -> None:
    t.attempt(op, "f", "f").expect(Code.NOT_FOUND, REFUSED, Code.INVALID_ARGUMENT)
    t.expect_tree({})


@for_both(
    "seen_at_once", "is seen by the next call, whatever was asked before", {"f": TEN, "g": b"old"}
)
def seen_at_once(t: Trial, op: str) -> None:
    for path, content in {"f": TEN, "g": b"old"}.items():
        t.expect_size(path, len(content))
        t.expect_content(path, content)
    transfer(t, op, {"f": TEN}, "f", "g")
    t.expect_size("g", len(TEN))


@case(
    "move.copy_is_independent", "Changing a copy or its source leaves the other alone.", {"f": TEN}
)
def copy_is_independent(t: Trial) -> None:
    for target in "gh":
        t.call("copy_file", "f", target)
    t.write("g", b"new")
    with if_supported():
        t.append("h", b"more")
    t.expect_content("f", TEN)
    t.write("f", b"newer")
    t.expect_content("g", b"new")


@case("move.copy_huge", "`copy_file` keeps all of a file of over 32 MiB.", when=ON_DISK)
def copy_huge(t: Trial) -> None:
    t.write("f", content := noise(32 * MiB + 1))
    t.call("copy_file", "f", "g")
    t.expect_content("g", content)


@case(
    "move.copy_to_directory",
    "`copy_file` to a directory is refused, or copies into it.",
    {"f": TEN, "d/x": b"x"},
)
def copy_to_directory(t: Trial) -> None:
    answer = t.attempt("copy_file", "f", "d").expect(OK, REFUSED)
    if answer.ok and t.has("flat_names"):
        t.expect_content("d/x", b"x")
    else:
        t.expect_tree({"f": TEN, "d/x": b"x", **({"d/f": TEN} if answer.ok else {})})


def rename_directory(t: Trial, inside: Tree) -> None:
    answer = t.attempt("rename_file", "a", "g").expect(OK, REFUSED, Code.UNIMPLEMENTED)
    t.expect_tree({**SIBLINGS, **below("g" if answer.ok else "a", inside)})


def below(directory: str, tree: Tree) -> Tree:
    return {directory: DIR, **{f"{directory}/{path}": entry for path, entry in tree.items()}}


BRANCHES: Tree = {"f": TEN, "empty": DIR, "e/f": b"", "e/.g": b"g"}
for name, inside, words in (("empty_directory", {}, "an empty"), ("directory", BRANCHES, "a full")):
    contract = f"`rename_file` of {words} directory is refused, or moves it whole and nothing else."
    case(f"move.rename_{name}", contract, {**SIBLINGS, **below("a", inside)}, inside=inside)(
        rename_directory
    )


@case(
    "move.rename_directory_into_itself",
    "`rename_file` of a directory into itself fails, and loses nothing.",
    {"d/f": TEN},
)
def rename_directory_into_itself(t: Trial) -> None:
    t.attempt("rename_file", "d", "d/e").expect(*ANY_ERROR)
    t.expect_tree({"d/f": TEN})


@case("move.rename_swap", "Two files can be swapped through a third name.", {"a": b"1", "b": b"22"})
def rename_swap(t: Trial) -> None:
    for source, target in ("ac", "ba", "cb"):
        t.call("rename_file", source, target)
    t.expect_tree({"a": b"22", "b": b"1"})
