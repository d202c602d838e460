"""Appending."""

from ..calls import check
from ..catalog import ON_DISK, case
from ..results import Failure
from ..trees import OPEN, KiB, MiB, noise
from ..trial import Trial, if_supported
from .reading import TEN, make_sparse
from .writing import CONTENTS


@case(
    "append.keeps_old_bytes",
    "Appending keeps the old bytes and puts the new ones after them.",
    {"f": b"asdf"},
)
def keeps_old_bytes(t: Trial) -> None:
    with t.appender("f") as writer:
        writer.append(b"qwer")
        writer.flush()
    with t.reader("f") as reader:
        reader.expect(b"asdfqwer", 0, 8)
        reader.expect(b"asdfqwer", 4, 4)
        reader.expect(b"asdfqwer")


@case("append.creates", "Appending to a missing file creates it.")
def creates(t: Trial) -> None:
    t.append("f", TEN)
    t.expect_tree({"f": TEN})


@case(
    "append.creates_empty", "Opening a missing file to append and closing it makes an empty file."
)
def creates_empty(t: Trial) -> None:
    t.append("f")
    t.expect_tree({"f": b""})


@case(
    "append.creates_at_open",
    "A missing file exists as soon as it is opened to append.",
    unless="publish_on_close",
)
def creates_at_open(t: Trial) -> None:
    with t.appender("f"):
        t.expect_content("f", b"")


@case("append.while_open", "A file that a writer holds open can be opened to append.", {"f": OPEN})
def while_open(t: Trial) -> None:
    t.append("f", TEN)
    t.expect_content("f", TEN)


@case("append.nothing", "Opening a file to append and closing it changes nothing.", {"f": TEN})
def nothing(t: Trial) -> None:
    t.append("f")
    t.expect_content("f", TEN)
    t.append("f", b"")
    t.expect_content("f", TEN)


def grow(t: Trial, old: int, new: list[int]) -> None:
    pieces = [noise(size, index + 1) for index, size in enumerate(new)]
    t.append("f", *pieces)
    t.expect_content("f", noise(old) + b"".join(pieces))
    with if_supported():
        t.expect_size("f", old + sum(new))


for name, old, new, contract in (
    ("to_empty", 0, [5], "Appending to an empty file stores the new bytes."),
    ("one_byte", 1, [1], "One byte can be appended to one byte."),
    ("pieces", 10, [3, 1, 20], "Several appends through one handle land in order."),
    ("at_4k", 4 * KiB, [1], "Appending to a file that ends on a page boundary keeps all of it."),
    ("across_4k", 4 * KiB - 1, [2], "An append across a page boundary is stored whole."),
    ("after_64k", 64 * KiB + 1, [9], "Appending to a file of over 64 KiB keeps all of it."),
    ("after_1m", MiB + 1, [9], "Appending to a file of over 1 MiB keeps all of it."),
    ("below_5m", 5 * MiB - 1, [9], "Appending to a file just too small to be a part keeps it."),
    ("at_5m", 5 * MiB, [9], "Appending to a file just large enough to be a part keeps it."),
    ("large_to_small", 9, [9 * MiB], "Megabytes can be appended to a small file."),
    ("large_to_large", 8 * MiB + 1, [9 * MiB, 1], "Megabytes can be appended to megabytes."),
):
    case(f"append.{name}", contract, {"f": old}, old=old, new=new)(grow)


@case("append.binary", "Old and new bytes of any value are kept, with nothing put between them.")
def binary(t: Trial) -> None:
    for name, (content, _) in CONTENTS.items():
        t.write(name, content)
        t.append(name, content)
        t.expect_content(name, content * 2)


@case("append.reopened", "A file written in chunks, each through a new appender, holds them all.")
def reopened(t: Trial) -> None:
    content = b""
    for index in range(12):
        t.append("f", line := b"row %d\n" % index)
        t.expect_content("f", content := content + line)


def position(t: Trial, old: int) -> None:
    with t.appender("f") as writer:
        writer.expect_position(old)
        writer.append(b"abc")
        writer.expect_position(old + 3)
        writer.flush()
        writer.expect_position(old + 3)
    t.expect_content("f", noise(old) + b"abc")


case("append.tell", "`tell` starts at the old size.", {"f": 10}, old=10)(position)
case("append.tell_new", "`tell` starts at 0 when appending creates the file.", old=0)(position)
contract = "`tell` starts at the old size of a file of over 1 MiB."
case("append.tell_large", contract, {"f": MiB + 1}, old=MiB + 1)(position)


@case("append.tell_beyond_4g", "`tell` counts beyond 4 GiB.", when=ON_DISK)
def tell_beyond_4g(t: Trial) -> None:
    size = make_sparse(t, "f") + len(TEN)
    with t.appender("f") as writer:
        writer.append(b"abc")
        writer.expect_position(size + 3)
    check("the size on disk", t.on_disk("f").stat().st_size, size + 3)


@case(
    "append.old_bytes_stay_readable",
    "The old bytes can be read while an appender is open.",
    {"f": TEN},
)
def old_bytes_stay_readable(t: Trial) -> None:
    with t.appender("f") as writer:
        t.expect_content("f", TEN)
        writer.append(b"a")
        t.expect_content("f", TEN, *([] if t.has("publish_on_close") else [TEN + b"a"]))


@case(
    "append.abandoned",
    "An appender released without `close` does not harm the old bytes.",
    {"f": TEN},
)
def abandoned(t: Trial) -> None:
    writer = t.appender("f")
    writer.append(b"a")
    writer.cleanup()
    t.expect_content("f", TEN, TEN + b"a")


@case("append.after_overwrite", "Appending starts at the end of the newest content.", {"f": TEN})
def after_overwrite(t: Trial) -> None:
    t.append("f", b"a")
    t.write("f", b"new")
    t.append("f", b"b")
    t.expect_content("f", b"newb")


@case("append.after_delete", "Appending does not bring a deleted file's bytes back.", {"f": TEN})
def after_delete(t: Trial) -> None:
    t.append("f", b"a")
    t.call("delete_file", "f")
    t.append("f", b"b")
    t.expect_content("f", b"b")


@case("append.after_rename", "A renamed file can be appended to under its new name.", {"f": TEN})
def after_rename(t: Trial) -> None:
    t.call("rename_file", "f", "g")
    t.append("g", b"a")
    t.expect_tree({"g": TEN + b"a"})


@case(
    "append.neighbours",
    "Appending touches no other file, and leaves no temporary one.",
    {"f": TEN, "f.tmp": b"a", "ff": b"b"},
)
def neighbours(t: Trial) -> None:
    t.append("f", b"c")
    t.expect_tree({"f": TEN + b"c", "f.tmp": b"a", "ff": b"b"})


def expect_records(t: Trial, old: bytes, acknowledged: list[bytes], doubtful: list[bytes]) -> None:
    """Each acknowledged line follows `old` once, and each line that got an error at most once."""
    size = len(old) + sum(map(len, acknowledged + doubtful))
    content = t.attempt_read("f", size + 1).result()
    check("the old content", content[: len(old)], old)
    lines = content[len(old) :].splitlines(keepends=True)
    for line in doubtful:
        if line in lines:
            lines.remove(line)
    check("the list of appended lines", sorted(lines), sorted(acknowledged))
    if not acknowledged:
        raise Failure("no appender got through", "at least one OK", "only errors")


def rivals(t: Trial, old: bytes) -> None:
    writers = {line: t.appender("f") for line in (b"first\n", b"second one\n")}
    appended = {line: writer.attempt_append(line).ok for line, writer in writers.items()}
    closed = [
        line for line, writer in writers.items() if writer.attempt("close").ok and appended[line]
    ]
    expect_records(t, old, closed, [line for line in writers if line not in closed])


contract = "Of two appenders that are open at once, neither silently loses bytes."
case("append.rivals", contract, {"f": TEN}, old=TEN)(rivals)
contract = "Of two appenders that both create a file, neither silently loses bytes."
case("append.rival_creators", contract, old=b"")(rivals)


def append_line(t: Trial) -> None:
    t.append("f", b"theirs\n")


@case(
    "append.rival_process",
    "An appender never overwrites what another process has appended.",
    {"f": TEN},
    unless="single_process",
)
def rival_process(t: Trial) -> None:
    writer = t.appender("f")
    t.elsewhere(append_line)
    mine = [b"mine\n"]
    if writer.attempt_append(mine[0]).ok and writer.attempt("close").ok:
        expect_records(t, TEN, [b"theirs\n", *mine], [])
    else:
        expect_records(t, TEN, [b"theirs\n"], mine)
