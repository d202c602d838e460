"""Syncing."""

from .. import gauges
from ..calls import check
from ..catalog import ON_DISK, case
from ..results import Unsupported
from ..trees import KiB, MiB, noise
from ..trial import Trial
from .reading import TEN

WRITE, APPEND = "new_writable_file", "new_appendable_file"


def _old(op: str) -> bytes:
    """What a writer made by `op` keeps of a file that held TEN."""
    return TEN if op == APPEND else b""


def seen_after_each(t: Trial, lengths: list[int], op: str = WRITE) -> None:
    content = _old(op)
    with t.writer("f", op) as writer:
        for index, length in enumerate(lengths):
            writer.append(*filter(None, [piece := noise(length, index)]))
            writer.sync()
            t.expect_content("f", content := content + piece)
    t.expect_content("f", content)


for name, lengths, contract in (
    ("visible", [10], "After `sync`, a new reader sees all that was written."),
    ("one_byte", [1], "A single byte is visible after `sync`."),
    ("empty", [0], "Syncing a new file with no write makes it exist, empty."),
    ("before_first_write", [0, 10], "A writer that is synced first can still be written to."),
    ("again", [10, 20], "A second `sync` publishes the new bytes and keeps the earlier ones."),
    ("without_new_bytes", [10, 0, 0, 5], "`sync` with nothing new loses and repeats nothing."),
    ("many_times", [3] * 35, "The 35th `sync` of a writer works like the first."),
    (
        "partial_block",
        [4 * KiB + 1, 64 * KiB + 1],
        "`sync` also publishes a block that is not full.",
    ),
    ("full_block", [4 * KiB, 60 * KiB, 1], "`sync` works when the data ends with a full block."),
    ("large", [MiB + 1, 5], "A megabyte is all visible after `sync`."),
    ("across_parts", [4 * MiB, 2 * MiB, 7, 9 * MiB], "Syncs below and above a part's size add up."),
):
    case(f"sync.{name}", contract, lengths=lengths)(seen_after_each)

for name, lengths, op, contract in (
    ("appender", [5, 7, 1], APPEND, "Each `sync` of an appender shows the old and the new bytes."),
    ("idle_appender", [0], APPEND, "Syncing an appender with no write keeps the old bytes."),
    ("replacement", [3], WRITE, "After `sync`, a replaced file shows only the new bytes."),
    ("truncation", [0], WRITE, "After `sync` with no write, a replaced file is empty."),
):
    case(f"sync.{name}", contract, {"f": TEN}, lengths=lengths, op=op)(seen_after_each)


@case("sync.then_close", "The file stays open after `sync`, and `close` adds what came later.")
def then_close(t: Trial) -> None:
    with t.writer("f") as writer:
        writer.append(TEN)
        writer.sync()
        writer.append(b"later")
    t.expect_tree({"f": TEN + b"later"})


@case("sync.after_flush", "`sync` publishes what was written before and after a `flush`.")
def after_flush(t: Trial) -> None:
    with t.writer("f") as writer:
        writer.append(b"a")
        writer.flush()
        writer.sync()
        t.expect_content("f", b"a")
        writer.flush()
        writer.append(b"b")
        writer.sync()
        t.expect_content("f", b"ab")


def tell(t: Trial, op: str) -> None:
    with t.writer("f", op) as writer:
        for count in (1, 2, 3):
            writer.append(TEN)
            writer.sync()
            writer.expect_position(len(_old(op)) + 10 * count)


case("sync.tell", "`sync` does not move the position.", op=WRITE)(tell)
contract = "`sync` does not move an appender's position."
case("sync.appender_tell", contract, {"f": TEN}, op=APPEND)(tell)


@case("sync.size", "After each `sync`, `stat` and `get_file_size` give the new size.")
def size(t: Trial) -> None:
    with t.writer("f") as writer:
        for count in (1, 2, 3):
            writer.append(TEN)
            writer.sync()
            t.expect_size("f", 10 * count)
            t.expect("get_file_size", "f", 10 * count)


@case("sync.listed", "After `sync`, the file is listed under its own name, and nothing else is.")
def listed(t: Trial) -> None:
    with t.writer("f") as writer:
        for _ in range(2):
            writer.append(TEN)
            writer.sync()
            t.expect_children("", ["f"])


@case("sync.copied", "A copy of a file that is synced and still open holds the synced bytes.")
def copied(t: Trial) -> None:
    with t.writer("f") as writer:
        writer.append(TEN)
        writer.sync()
        t.call("copy_file", "f", "g")
    t.expect_content("g", TEN)


@case(
    "sync.open_reader_follows",
    "A reader that had met the end sees the bytes synced since.",
    unless="pinned_reads",
)
def open_reader_follows(t: Trial) -> None:
    with t.writer("f") as writer:
        writer.append(TEN)
        writer.sync()
        with t.reader("f") as reader:
            reader.expect(TEN)
            writer.append(b"more")
            writer.sync()
            reader.expect(TEN + b"more", 10)
            reader.expect(TEN + b"more")


@case(
    "sync.later_bytes_hidden",
    "What is written after a `sync` stays hidden until the next.",
    when="publish_on_close",
)
def later_bytes_hidden(t: Trial) -> None:
    with t.writer("f") as writer:
        writer.append(TEN)
        writer.sync()
        writer.append(b"later")
        t.expect_content("f", TEN)


@case("sync.two_writers", "Each of two open writers syncs its own file.")
def two_writers(t: Trial) -> None:
    writers = {path: t.writer(path) for path in "ab"}
    for count in (1, 2):
        for path, writer in writers.items():
            writer.append(path.encode())
        for path, writer in writers.items():
            writer.sync()
            t.expect_content(path, path.encode() * count)


@case("sync.then_abandoned", "Synced bytes survive when the writer is released without `close`.")
def then_abandoned(t: Trial) -> None:
    writer = t.writer("f")
    writer.append(TEN)
    writer.sync()
    writer.append(b"a")
    writer.cleanup()
    t.expect_content("f", TEN, TEN + b"a")


def expect_content(t: Trial, content: bytes) -> None:
    t.expect_content("f", content)


@case(
    "sync.other_process",
    "After each `sync`, another process sees all that was written.",
    unless="single_process",
)
def other_process(t: Trial) -> None:
    with t.writer("f") as writer:
        for count in (1, 2):
            writer.append(TEN)
            writer.sync()
            t.elsewhere(expect_content, TEN * count)


def sync_and_wait(t: Trial, op: str, pieces: list[bytes], unsynced: bytes) -> None:
    writer = t.writer("f", op)
    for piece in pieces:
        writer.append(piece)
        writer.sync()
    writer.append(*filter(None, [unsynced]))


def killed(t: Trial, op: str, lengths: list[int], unsynced: bytes = b"") -> None:
    pieces = [noise(length, index) for index, length in enumerate(lengths)]
    t.elsewhere(sync_and_wait, op, pieces, unsynced)
    synced = _old(op) + b"".join(pieces)
    t.expect_content("f", synced, *([] if t.has("publish_on_close") else [synced + unsynced]))


for name, op, lengths, contract in (
    ("survives_kill", WRITE, [10], "Synced bytes survive kill -9 of their writer."),
    ("repeated_survives_kill", WRITE, [5, 70_001, 3], "The bytes of every `sync` survive kill -9."),
    ("append_survives_kill", APPEND, [5], "Old and appended bytes survive kill -9 after `sync`."),
):
    given = {"f": TEN} if op == APPEND else {}
    case(f"sync.{name}", contract, given, unless="single_process", op=op, lengths=lengths)(killed)


@case(
    "sync.kill_in_later_write",
    "Synced bytes survive kill -9 during a later write.",
    unless="single_process",
)
def kill_in_later_write(t: Trial) -> None:
    killed(t, WRITE, [10], unsynced=b"a")


def reaches_the_disk(t: Trial, op: str) -> None:
    if not gauges.shows_dirty_pages(t.on_disk()):
        raise Unsupported("this kernel or disk cannot show whether a file has been written out")
    with t.writer("f", op) as writer:
        for index, length in enumerate((10, 5000, MiB, 1)):
            writer.append(noise(length))
            if index % 2:
                writer.flush()
            writer.sync()
            if t.on_disk("f").is_file():  # A plugin may store its files under other names.
                what = "the number of pages that are only in memory after sync (no fsync?)"
                check(what, gauges.dirty_pages(t.on_disk("f")), 0)


contract = "After each `sync`, no page of the file is left only in the kernel's memory."
case("sync.reaches_the_disk", contract, when=ON_DISK, op=WRITE)(reaches_the_disk)
contract = "After each `sync` of an appender, no page of the file is left only in memory."
case("sync.append_reaches_the_disk", contract, {"f": TEN}, when=ON_DISK, op=APPEND)(
    reaches_the_disk
)
