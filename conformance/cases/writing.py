"""Writing."""

import ctypes
import mmap

from ..calls import check
from ..catalog import ON_DISK, case
from ..trees import KiB, MiB, noise
from ..trial import Trial, if_supported
from .reading import EDGES, TEN

CONTENTS = {
    "text": (b"asdf", "A few bytes"),
    "nul": (b"\0a\0\0b\0", "NUL bytes"),
    "high_bytes": (b"\x80a\xff\xff\xfe\xc3(\xff", "Bytes above 127"),
    "every_byte": (bytes(range(256)) * 2, "All 256 byte values"),
    "line_ends": (b"\na\r\nb\n\nc\r\x1ad\n", "Line ends and Ctrl-Z"),
    "blanks": (b"  \ta \t ", "Blanks at either end"),
    "zeros": (b"a" + bytes(200_000), "Long runs of zeros at the end"),
    "format_marks": (b"%s%d%n%%\\n", "Percent signs and backslashes"),
    "magic_numbers": (b"\xef\xbb\xbf\x1f\x8b\x08", "A byte order mark and gzip's magic number"),
}


def round_trip(t: Trial, content: bytes) -> None:
    with t.writer("f") as writer:
        writer.append(content)
        writer.flush()
    with t.reader("f") as reader:
        reader.expect(content, 0, len(content))
        reader.expect(content, 1)


for name, (content, what) in CONTENTS.items():
    case(f"write.{name}", f"{what} are read back as they were written.", content=content)(
        round_trip
    )


def sizes(t: Trial, counts: list[int]) -> None:
    for size in counts:
        t.write(str(size), content := noise(size))
        t.expect_content(str(size), content)
        with if_supported():
            t.expect_size(str(size), size)


for name, edge in {"256": 256, "1k": KiB, "32k": 32 * KiB, **EDGES}.items():
    contract = f"Files of {edge:,} bytes, and of one byte less and more, are stored whole."
    case(f"write.size_{name}", contract, counts=[edge - 1, edge, edge + 1])(sizes)
for megabytes in (5, 8, 16):
    contract = f"Files of {megabytes} MiB, and of one byte more, are stored whole."
    counts = [megabytes * MiB, megabytes * MiB + 1]
    case(f"write.size_{megabytes}m", contract, counts=counts)(sizes)
contract = "A file of over 64 MiB is stored whole."
case("write.size_64m", contract, when=ON_DISK, counts=[64 * MiB + 1])(sizes)


def pieces(t: Trial, lengths: list[int]) -> None:
    parts = [noise(length, index) for index, length in enumerate(lengths)]
    t.write("f", *parts)
    t.expect_content("f", b"".join(parts))


for name, lengths, contract in (
    ("pieces", [3, 5, 2], "Several appends are stored in order."),
    ("single_bytes", [1] * 1100, "A thousand appends of one byte are all stored."),
    ("every_length", [*range(1, 300)], "Appends of each length up to 299 are stored whole."),
    ("empty_piece", [0, 3, 0, 0, 2, 0], "An append of no bytes is OK and changes nothing."),
    (
        "small_then_large",
        [7, 300_000, 5, MiB + 1, 3],
        "A large append does not overtake small ones.",
    ),
    ("uneven_pieces", [1000] * 140, "Pieces that straddle a buffer's end are stored whole."),
    ("even_pieces", [4096] * 32 + [1], "Pieces that fill a buffer exactly are stored whole."),
    ("across_parts", [3 * MiB + 1] * 6, "Pieces that straddle upload parts are stored in order."),
):
    case(f"write.{name}", contract, lengths=lengths)(pieces)


@case("write.same_piece_twice", "Equal pieces in a row are all stored.")
def same_piece_twice(t: Trial) -> None:
    t.write("f", TEN, TEN, TEN)
    t.expect_content("f", TEN * 3)


@case("write.nothing", "Opening a new file and closing it with no write makes an empty file.")
def nothing(t: Trial) -> None:
    t.write("f")
    t.expect_tree({"f": b""})


@case("write.close_untouched", "`close` is OK for a writer that has written nothing.")
def close_untouched(t: Trial) -> None:
    t.writer("f").close()


def replace(t: Trial, new: bytes) -> None:
    t.write("f", *filter(None, [new]))
    t.expect_content("f", new)


for name, new, contract in (
    ("truncates", b"new", "Writing a shorter file over a longer one leaves no old tail."),
    ("truncates_to_nothing", b"", "Opening a file for writing and closing it empties it."),
    ("replaces_same_size", TEN[::-1], "Writing a file of the same size replaces the content."),
    ("replaces_with_longer", TEN[::-1] * 3, "Writing a longer file replaces the content."),
):
    case(f"write.{name}", contract, {"f": TEN}, new=new)(replace)


@case(
    "write.truncates_large", "Writing over a file of a megabyte leaves no old tail.", {"f": MiB + 9}
)
def truncates_large(t: Trial) -> None:
    replace(t, TEN)


@case(
    "write.truncates_at_open",
    "A file is empty as soon as it is opened for writing.",
    {"f": TEN},
    unless="publish_on_close",
)
def truncates_at_open(t: Trial) -> None:
    with t.writer("f"):
        t.expect_content("f", b"")


@case(
    "write.hidden_until_close",
    "A new file does not exist until it is synced or closed.",
    when="publish_on_close",
)
def hidden_until_close(t: Trial) -> None:
    with t.writer("f") as writer:
        writer.append(TEN)
        t.expect_absent("f")
        t.expect_tree({})
    t.expect_content("f", TEN)


@case(
    "write.old_until_close",
    "A file keeps its old content while megabytes are written over it.",
    {"f": TEN},
    when="publish_on_close",
)
def old_until_close(t: Trial) -> None:
    with t.writer("f") as writer:
        writer.append(content := noise(9 * MiB))
        t.expect_content("f", TEN)
    t.expect_content("f", content)


@case("write.tell", "`tell` starts at 0 and counts every byte appended, however often it is asked.")
def tell(t: Trial) -> None:
    with t.writer("f") as writer:
        position = 0
        for length in (0, 4, 0, 1, 5000, 70_000, 3, MiB):
            writer.append(*filter(None, [noise(length)]))
            position += length
            writer.expect_position(position)
            writer.expect_position(position)


@case("write.tell_after_truncation", "`tell` starts at 0 when a file is replaced.", {"f": TEN})
def tell_after_truncation(t: Trial) -> None:
    with t.writer("f") as writer:
        writer.expect_position(0)
        writer.append(b"abc")
        writer.expect_position(3)


@case("write.tell_after_flush", "Neither `flush` nor `tell` moves the position.")
def tell_after_flush(t: Trial) -> None:
    with t.writer("f") as writer:
        for count in (1, 2, 3):
            writer.append(TEN)
            writer.flush()
            writer.expect_position(10 * count)
    t.expect_content("f", TEN * 3)


@case("write.flush", "`flush` may come at any time, and neither loses nor repeats bytes.")
def flush(t: Trial) -> None:
    with t.writer("f") as writer:
        for piece in (b"", b"ab", b"", b"cde"):
            writer.append(*filter(None, [piece]))
            writer.flush()
        writer.append(b"f")
    t.expect_content("f", b"abcdef")


@case("write.close_publishes", "All is there when `close` returns, with no flush and no cleanup.")
def close_publishes(t: Trial) -> None:
    writer = t.writer("f")
    writer.append(TEN)
    writer.close()
    t.expect_content("f", TEN)


@case("write.late_cleanup", "Releasing a closed writer does not touch what was written since.")
def late_cleanup(t: Trial) -> None:
    writer = t.writer("f")
    writer.append(TEN)
    writer.close()
    t.write("f", b"newer")
    writer.cleanup()
    t.expect_content("f", b"newer")


@case("write.side_by_side", "Twenty writers of different files can take turns.")
def side_by_side(t: Trial) -> None:
    writers = {f"f{index}": t.writer(f"f{index}") for index in range(20)}
    for path, writer in [*writers.items()] * 2:
        writer.append(path.encode())
    for writer in writers.values():
        writer.finish()
    t.expect_tree({path: path.encode() * 2 for path in writers})


_NEIGHBOURS = {name: name.encode() for name in ("f.tmp", "f~", ".f", "f.part", "f.bak", "ff")}


@case(
    "write.neighbours", "Writing a file touches no other, and leaves no temporary one.", _NEIGHBOURS
)
def neighbours(t: Trial) -> None:
    for content in (TEN, b"again"):
        t.write("f", content)
    t.expect_tree({**_NEIGHBOURS, "f": b"again"})


@case("write.reads_only_its_buffer", "`append` reads nothing before or after the caller's buffer.")
def reads_only_its_buffer(t: Trial) -> None:
    page = mmap.PAGESIZE
    memory = mmap.mmap(-1, 3 * page)
    memory[page : 2 * page] = content = b"x" * page
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for index, access in enumerate((0, mmap.PROT_READ, 0)):
        address = ctypes.c_void_p(start + index * page)
        check("mprotect", ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), access), 0)
    t.journal.note("the buffer is read-only, and lies between pages that cannot be read")
    with t.writer("f") as writer:
        for length in (page, 5):
            writer.attempt("append", memoryview(memory)[2 * page - length : 2 * page]).result()
    t.expect_content("f", content + content[:5])
