"""What another process has done."""

from ..calls import NOT_FOUND
from ..catalog import case
from ..trees import Tree
from ..trial import Trial, if_supported
from .globbing import expect_matches
from .reading import TEN


def _look(t: Trial, content: bytes | None) -> None:
    """Ask about "f" in every way that a cache might remember."""
    names = ["other"] if content is None else ["f", "other"]
    if content is None:
        t.attempt_read("f", 1).expect(NOT_FOUND)
    else:
        t.expect_content("f", content)
    with if_supported():
        if content is None:
            t.expect_absent("f")
        else:
            t.expect_size("f", len(content))
            t.expect("path_exists", "f", True)
            t.expect("get_file_size", "f", len(content))
    with if_supported():
        expect_matches(t, "*", names)
        t.expect_children("", names)


def put(t: Trial, content: bytes | None) -> None:
    if content is None:
        t.call("delete_file", "f")
    else:
        t.write("f", content)


def seen(t: Trial, old: bytes | None, new: bytes | None) -> None:
    _look(t, old)
    t.elsewhere(put, new)
    _look(t, new)


for name, old, new, words in (
    ("created", None, TEN, "has created"),
    ("grown", TEN, TEN[::-1] * 9, "has made longer"),
    ("rewritten", TEN, TEN[::-1], "has rewritten at the same size"),
    ("deleted", TEN, None, "has deleted"),
):
    contract = f"The next call sees a file that another process {words}."
    given: Tree = {"other": b"x"} if old is None else {"other": b"x", "f": old}
    case(f"fresh.{name}", contract, given, unless="single_process", old=old, new=new)(seen)


@case(
    "fresh.own_changes",
    "The next call sees each change made through the same plugin.",
    {"other": b"x"},
)
def own_changes(t: Trial) -> None:
    _look(t, None)
    for content in (TEN, TEN[::-1], b"short", None):
        put(t, content)
        _look(t, content)


@case("fresh.flush_caches", "`flush_caches` harms neither files nor open handles.", {"f": TEN})
def flush_caches(t: Trial) -> None:
    with t.reader("f") as reader, t.writer("g") as writer:
        writer.append(b"before")
        t.record("flush_caches", "flush_caches()", t.ops.flush_caches).result()
        writer.append(b" and after")
        reader.expect(TEN)
    t.expect_tree({"f": TEN, "g": b"before and after"})
