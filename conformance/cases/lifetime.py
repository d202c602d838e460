"""Memory and lifetimes."""

import os

from .. import gauges
from ..calls import check
from ..catalog import case
from ..trial import Trial, if_supported
from .globbing import expect_matches
from .reading import MAP, TEN
from .syncing import expect_content


@case(
    "lifetime.init",
    "The plugin starts in a new process, and finds the files that are there.",
    {"f": TEN},
    only_reads=True,
    unless="single_process",
)
def init(t: Trial) -> None:
    t.elsewhere(expect_content, TEN)


def use_and_clean_up(t: Trial) -> None:
    with if_supported():
        t.expect_content("f", TEN)
    if cleanup := getattr(t.ops.plugin, "cleanup", None):
        t.record("cleanup", "cleanup()", cleanup).result()


@case(
    "lifetime.cleanup",
    "A filesystem that was used can be cleaned up, and its files stay.",
    {"f": TEN},
    only_reads=True,
    unless="single_process",
)
def cleanup(t: Trial) -> None:
    t.elsewhere(use_and_clean_up)
    t.expect_content("f", TEN)


@case(
    "lifetime.unused_handles",
    "A reader or writer can be released without any other call.",
    {"f": TEN},
)
def unused_handles(t: Trial) -> None:
    t.reader("f").cleanup()
    t.writer("g").cleanup()
    t.expect_content("f", TEN)


@case("lifetime.close_then_cleanup", "`cleanup` after `close` closes no descriptor a second time.")
def close_then_cleanup(t: Trial) -> None:
    writer = t.writer("f")
    writer.append(TEN)
    writer.close()
    t.journal.note("the caller opens files, which take the descriptors that are free")
    mine = {os.open(os.devnull, os.O_RDONLY) for _ in range(16)}
    writer.cleanup()
    still_open = {number for number in mine if os.path.exists(f"/dev/fd/{number}")}
    for number in still_open:
        os.close(number)
    check("the list of the caller's files that cleanup closed", sorted(mine - still_open), [])


@case(
    "lifetime.paths_are_copied",
    "An open file does not rely on the memory that held its path.",
    {"d/f": TEN},
)
def paths_are_copied(t: Trial) -> None:
    with gauges.poisoned_heap(), t.reader("d/f") as reader, t.writer("d/g") as writer:
        for name in ("x/y", "y/z"):  # Paths of the same length take the same memory.
            t.attempt_read(name, 1)
        writer.append(TEN)
        reader.expect(TEN)
    t.expect_tree({"d/f": TEN, "d/g": TEN})


@case(
    "lifetime.allocator",
    "Listings and names come from the plugin's allocator, and are the host's to free.",
    {"d/a": TEN, "d/b": TEN, "d/c/f": TEN},
    only_reads=True,
)
def allocator(t: Trial) -> None:
    with gauges.poisoned_heap():
        for _ in range(10):
            t.expect_children("d", ["a", "b", "c"])
            t.attempt("get_children", "missing")
            t.attempt("get_children", "d/a")
            expect_matches(t, "d/*", ["d/a", "d/b", "d/c"])
            expect_matches(t, "d/x*", [])


@case("lifetime.poisoned_heap", "No open file relies on memory that is new or freed.")
def poisoned_heap(t: Trial) -> None:
    with gauges.poisoned_heap():
        for path in "fg":
            t.write(path, TEN)
            t.expect_content(path, TEN)
            check("the memory region", bytes(t.call(MAP, path)), TEN)
            with if_supported(), t.appender(path) as writer:
                writer.append(TEN)
                writer.expect_position(20)
                writer.sync()
                t.expect_content(path, TEN * 2)
