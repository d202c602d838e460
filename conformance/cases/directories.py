"""Making and deleting."""

from ..calls import NOT_FOUND, REFUSED
from ..catalog import ON_DISK, case
from ..trees import DIR, OPEN, Tree
from ..trial import Trial, if_supported
from .reading import TEN

MAKE_ALL, DELETE_ALL = "recursively_create_dir", "delete_recursively"
CHAIN = "a/b/c/d/e"
SIBLINGS: Tree = {"ab": b"1", "a.tmp": b"2", "a-/f": b"3", "a0/f": b"4"}
"""Names that begin like "a", and sort before and after "a/"."""


def change(t: Trial, op: str, path: str, after: Tree) -> None:
    t.call(op, path)
    t.expect_tree(after)
    with if_supported():
        if op.startswith("delete"):
            t.expect_absent(path)
        else:
            t.expect("is_directory", path, True)
            t.expect("is_directory", path, True)


def _declare(name: str, contract: str, before: Tree, op: str, path: str, after: Tree) -> None:
    case(f"dir.{name}", f"`{op}` {contract}.", before, op=op, path=path, after=after)(change)


_declare("create", "makes an empty directory", {}, "create_dir", "d", {"d": DIR})
_declare(
    "create_nested", "works inside a new directory", {"d": DIR}, "create_dir", "d/e", {"d/e": DIR}
)
_declare(
    "create_among_siblings",
    "is not put off by longer names",
    SIBLINGS,
    "create_dir",
    "a",
    {**SIBLINGS, "a": DIR},
)

_declare("create_all_single", "makes a single directory", {}, MAKE_ALL, "d", {"d": DIR})
_declare("create_all_chain", "makes every level of a chain", {}, MAKE_ALL, CHAIN, {CHAIN: DIR})
_declare(
    "create_all_branch",
    "branches off a chain",
    {CHAIN: DIR},
    MAKE_ALL,
    "a/b/c/d/x/y",
    {CHAIN: DIR, "a/b/c/d/x/y": DIR},
)
_declare(
    "create_all_existing",
    "is OK for a chain that exists",
    {CHAIN: DIR},
    MAKE_ALL,
    CHAIN,
    {CHAIN: DIR},
)
_declare("create_all_longer", "extends a chain", {"a/b": DIR}, MAKE_ALL, CHAIN, {CHAIN: DIR})
_declare(
    "create_all_keeps_files",
    "keeps what a directory holds",
    {"a/f": TEN},
    MAKE_ALL,
    "a",
    {"a/f": TEN},
)
_declare(
    "create_all_same_names", "makes levels that share a name", {}, MAKE_ALL, "a/a/a", {"a/a/a": DIR}
)

_declare("delete_file", "removes a file", {"f": TEN}, "delete_file", "f", {})
_declare("delete_open_file", "removes a file that is open", {"f": OPEN}, "delete_file", "f", {})
_declare(
    "delete_last_file",
    "leaves the directory that it empties",
    {"d": DIR, "d/f": OPEN},
    "delete_file",
    "d/f",
    {"d": DIR},
)
_declare(
    "delete_file_siblings",
    "spares names that begin alike",
    {**SIBLINGS, "a": TEN},
    "delete_file",
    "a",
    SIBLINGS,
)

_declare("delete", "removes an empty directory", {"d": DIR}, "delete_dir", "d", {})
_declare(
    "delete_nested",
    "leaves the parent that it empties",
    {"d/e": DIR},
    "delete_dir",
    "d/e",
    {"d": DIR},
)
_declare(
    "delete_siblings",
    "spares names that begin alike",
    {**SIBLINGS, "a": DIR},
    "delete_dir",
    "a",
    SIBLINGS,
)

_declare("delete_all_empty", "removes an empty directory", {"d": DIR}, DELETE_ALL, "d", {})
_declare(
    "delete_all_mixed",
    "removes files, empty directories and the directory itself",
    {"d/a": DIR, "d/b": DIR, "d/f": OPEN},
    DELETE_ALL,
    "d",
    {},
)
_declare("delete_all_file", "removes a plain file", {"f": OPEN}, DELETE_ALL, "f", {})
_declare(
    "delete_all_inner",
    "leaves the parent of the tree",
    {CHAIN: DIR},
    DELETE_ALL,
    "a/b/c",
    {"a/b": DIR},
)
_declare(
    "delete_all_inner_file",
    "leaves the parent of a file",
    {"a/b/f": OPEN},
    DELETE_ALL,
    "a/b/f",
    {"a/b": DIR},
)
_declare(
    "delete_all_levels",
    "removes files on every level",
    {"d/f": TEN, "d/a/f": b"", "d/a/b/f": TEN, "d/c/f": TEN},
    DELETE_ALL,
    "d",
    {},
)
_declare(
    "delete_all_hidden",
    "removes names that begin with dots",
    {"d/.f": TEN, "d/..f": TEN, "d/.d/f": TEN},
    DELETE_ALL,
    "d",
    {},
)
_declare(
    "delete_all_wildcards",
    "takes names that look like patterns literally",
    {"d*/f[1].txt": TEN, "d*/f?": TEN, "dx/f": TEN},
    DELETE_ALL,
    "d*",
    {"dx/f": TEN},
)
_declare(
    "delete_all_siblings",
    "spares names that begin like the tree's",
    {**SIBLINGS, "a/f": TEN},
    DELETE_ALL,
    "a",
    SIBLINGS,
)
_declare(
    "delete_all_file_siblings",
    "spares names that begin like the file's",
    {**SIBLINGS, "a": TEN},
    DELETE_ALL,
    "a",
    SIBLINGS,
)


@case("dir.deep", "A chain of 70 directories can be made, written in and deleted.")
def deep(t: Trial) -> None:
    t.call(MAKE_ALL, path := "/".join("d" * 70))
    t.write(f"{path}/f", TEN)
    t.expect_content(f"{path}/f", TEN)
    change(t, DELETE_ALL, "d", {})


@case(
    "dir.create_all_through_deep_file",
    "`recursively_create_dir` refuses a file deep in the chain.",
    {"a/b/f": TEN},
    unless="flat_names",
)
def create_all_through_deep_file(t: Trial) -> None:
    for path in ("a/b/f/d", "a/b/f/d/e"):
        t.attempt(MAKE_ALL, path).expect(REFUSED)
    t.expect_tree({"a/b/f": TEN})


def not_empty(t: Trial, tree: Tree) -> None:
    t.attempt("delete_dir", "d").expect(REFUSED)
    t.expect_tree(tree)


_CONTENTS: dict[str, tuple[Tree, str]] = {
    "directory": ({"d/e": DIR}, "an empty directory"),
    "hidden": ({"d/.f": TEN}, "a name that begins with a dot"),
    "empty_file": ({"d/f": OPEN}, "an empty file"),
}
for name, (tree, words) in _CONTENTS.items():
    contract = f"`delete_dir` refuses a directory that holds only {words}."
    case(f"dir.delete_holding_{name}", contract, tree, tree=tree)(not_empty)


@case("dir.delete_twice", "Deleting what was just deleted gives NOT_FOUND.", {"f": TEN, "d": DIR})
def delete_twice(t: Trial) -> None:
    for op, path in (("delete_file", "f"), ("delete_dir", "d")):
        t.call(op, path)
        t.attempt(op, path).expect(NOT_FOUND)


@case(
    "dir.deleted_file_is_gone", "A file that was read and then deleted cannot be read.", {"f": TEN}
)
def deleted_file_is_gone(t: Trial) -> None:
    t.expect_content("f", TEN)
    t.call("delete_file", "f")
    t.attempt_read("f", 1).expect(NOT_FOUND)


@case("dir.name_reused", "A name can be a file, then a directory, then a file again.", {"a": TEN})
def name_reused(t: Trial) -> None:
    t.expect_size("a", len(TEN))
    t.call("delete_file", "a")
    change(t, "create_dir", "a", {"a": DIR})
    t.call("delete_dir", "a")
    t.write("a", b"new")
    t.expect_size("a", 3)


@case("dir.recreated_is_empty", "A deleted tree that is made again is empty.", {"d/e/f": TEN})
def recreated_is_empty(t: Trial) -> None:
    t.call(MAKE_ALL, "d/e")
    t.call(DELETE_ALL, "d")
    change(t, MAKE_ALL, "d/e", {"d/e": DIR})


@case(
    "dir.links_are_not_followed",
    "`delete_recursively` removes a link, and not what it points to.",
    {"d/f": TEN, "kept/f": TEN},
    when=ON_DISK,
)
def links_are_not_followed(t: Trial) -> None:
    t.on_disk("d/link").symlink_to(t.on_disk("kept"))
    change(t, DELETE_ALL, "d", {"kept/f": TEN})


@case(
    "dir.implied",
    "The parents of a new file are directories, though nobody made them.",
    when="implicit_parents",
)
def implied(t: Trial) -> None:
    t.write("a/b/f", TEN)
    for path in ("a", "a/b"):
        t.expect("is_directory", path, True)
        t.expect("path_exists", path, True)
    t.expect_tree({"a/b/f": TEN})


@case(
    "dir.implied_vanishes",
    "A directory that nobody made goes with its last file.",
    when="implicit_directories",
)
def implied_vanishes(t: Trial) -> None:
    t.write("a/b/f", TEN)
    t.call("copy_file", "a/b/f", "c/f")
    t.call("rename_file", "a/b/f", "d/f")
    for path in ("c/f", "d/f"):
        t.call("delete_file", path)
    for path in "acd":
        t.expect_absent(path)
