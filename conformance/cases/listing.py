"""Listing."""

import os

from ..calls import check
from ..catalog import ON_DISK, case
from ..trees import DIR, Tree, children, spelled_out
from ..trial import Trial, if_supported
from .directories import DELETE_ALL, SIBLINGS
from .globbing import expect_matches
from .reading import TEN


def listed(t: Trial, tree: Tree) -> None:
    for _ in range(2):
        t.expect_children("a", children(spelled_out(tree), "a"))


_LISTINGS: dict[str, tuple[Tree, str]] = {
    "empty": ({"a": DIR}, "An empty directory lists as no names: no `.`, `..` or marker."),
    "one_file": ({"a/f": TEN}, "A file is listed by its bare name."),
    "one_directory": (
        {"a/d": DIR},
        "An empty directory is listed by its bare name, with no slash.",
    ),
    "mixed": (
        {"a/d": DIR, "a/e": DIR, "a/f": TEN, "a/g": b""},
        "Directories, files and empty files are each listed once.",
    ),
    "one_level": ({"a/d/f": TEN, "a/d/e/g": TEN}, "A listing leaves out what is further down."),
    "hidden": ({"a/.f": TEN, "a/..g": TEN, "a/.d": DIR}, "Names that begin with dots are listed."),
    "siblings": (
        {**SIBLINGS, "a/g": TEN},
        "A listing leaves out neighbours whose names begin alike.",
    ),
    "same_name": ({"a/a/a": TEN, "a/aa": TEN}, "An entry may have the name of its directory."),
    "around_slash": (
        {"a/d/f": TEN, "a/d.x": TEN, "a/d-": DIR, "a/d0": TEN},
        "A directory is listed once, though other names sort between it and its content.",
    ),
    "name_lengths": (
        {f"a/{'n' * length}": b"x" for length in (*range(7, 137, 8), *range(8, 137, 8), 200)},
        "Names whose lengths fill an allocation exactly are listed whole.",
    ),
}
for name, (tree, contract) in _LISTINGS.items():
    case(f"list.{name}", contract, tree, only_reads=True, tree=tree)(listed)


@case(
    "list.abandoned_writers",
    "Files whose writers were released without `close` are listed.",
    {"d": DIR},
    unless="publish_on_close",
)
def abandoned_writers(t: Trial) -> None:
    for name in "fg":
        t.writer(name).cleanup()
    t.expect_children("", ["d", "f", "g"])


@case("list.follows_changes", "A listing is right after each file that is added or deleted.")
def follows_changes(t: Trial) -> None:
    names = [f"f{index}" for index in range(18)]
    for count, name in enumerate(names, 1):
        t.write(name, b"x")
        t.expect_children("", names[:count])
    for count, name in enumerate(names[:3], 1):
        t.call("delete_file", name)
        t.expect_children("", names[count:])


@case("list.beyond_one_page", "Over 1,000 entries are all listed, all matched and all deleted.")
def beyond_one_page(t: Trial) -> None:
    # One case for three ops, because making the files is slow on a remote store.
    names = [f"f{index:04}" for index in range(1030)]
    t.make({**{f"d/{name}": b"x" for name in names}, "d/a/f": b"x", "d/z/f": b"x"})
    t.expect_children("d", ["a", *names, "z"])
    expect_matches(t, "d/f*", [f"d/{name}" for name in names])
    with if_supported():
        t.call(DELETE_ALL, "d")
        t.expect_tree({})


@case(
    "list.many_pages",
    "Over 10,000 entries are all listed and matched.",
    {"f": b"", "d": DIR},
    when=ON_DISK,
)
def many_pages(t: Trial) -> None:
    names, original = [f"f{index:05}" for index in range(10_050)], t.on_disk("f")
    folder = t.on_disk("d")
    for name in names:
        os.link(original, f"{folder}/{name}")
    t.expect_children("d", names)
    expect_matches(t, "d/*0", [f"d/{name}" for name in names[::10]])


@case(
    "list.names_work",
    "Every name that a listing gives can be asked about.",
    {"d/f": TEN, "e": DIR, "f": b""},
    only_reads=True,
)
def names_work(t: Trial) -> None:
    kinds = {name: t.call("stat", name).is_dir for name in t.call("get_children", "")}
    check("the kind of a listed name", kinds, {"d": True, "e": True, "f": False})
