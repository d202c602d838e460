"""Reading."""

import random

from tffs.errors import Code

from ..calls import OK, check
from ..catalog import ON_DISK, case
from ..trees import OPEN, GiB, KiB, MiB, noise
from ..trial import Trial

TEN = b"0123456789"
MAP = "new_read_only_memory_region_from_file"

# The file's size, then the offset and length of the read.
_RANGES = {
    "whole": (10, 0, 10, "A read that ends exactly at the end of the file is OK."),
    "head": (10, 0, 4, "A read of the first bytes gives those and no more."),
    "middle": (10, 3, 4, "A read from the middle gives the bytes at its offset."),
    "tail": (10, 6, 4, "A read from an offset to exactly the end is OK."),
    "first_byte": (10, 0, 1, "The first byte can be read alone."),
    "last_byte": (10, 9, 1, "The last byte can be read alone, with OK."),
    "all_but_last": (10, 0, 9, "A read that stops one byte before the end is OK."),
    "one_too_many": (4, 0, 5, "A read of one byte too many gives the rest, with OUT_OF_RANGE."),
    "across_end": (10, 7, 8, "A read across the end gives the count and bytes that exist."),
    "from_last_byte": (10, 9, 2, "A short read of a single byte gives that byte."),
    "far_too_many": (10, 0, 8 * MiB, "A buffer far larger than the file is filled from its start."),
    "at_end": (10, 10, 1, "A read at the end gives no bytes, with OUT_OF_RANGE."),
    "past_end": (10, 11, 1, "A read just past the end gives no bytes, with OUT_OF_RANGE."),
    "far_past_end": (10, MiB, 16, "A read far past the end gives no bytes, with OUT_OF_RANGE."),
    "nothing": (10, 0, 0, "A read of no bytes is OK and leaves the buffer alone."),
    "nothing_in_middle": (10, 5, 0, "A read of no bytes inside the file gives none."),
    "nothing_at_end": (10, 10, 0, "A read of no bytes at the end gives none."),
    "nothing_past_end": (10, 20, 0, "A read of no bytes past the end gives none."),
    "empty_file": (0, 0, 1, "An empty file opens, and reads as OUT_OF_RANGE with no bytes."),
    "nothing_of_empty_file": (0, 0, 0, "A read of no bytes from an empty file is OK."),
    "single_byte_file": (1, 0, 1, "A file of one byte gives that byte, with OK."),
    "large": (3 * MiB, 1, 3 * MiB - 2, "One read of megabytes is filled completely."),
    "large_short": (2 * MiB, MiB - 1, 2 * MiB, "A short read of a megabyte gives its exact count."),
}


def read_range(t: Trial, size: int, offset: int, length: int) -> None:
    with t.reader("f") as reader:
        reader.expect(noise(size), offset, length)


for name, (size, offset, length, contract) in _RANGES.items():
    case(
        f"read.{name}",
        contract,
        {"f": size},
        only_reads=True,
        size=size,
        offset=offset,
        length=length,
    )(read_range)


@case(
    "read.every_range",
    "Every offset and length in and around a small file reads right.",
    {"f": b"abcde"},
    only_reads=True,
)
def every_range(t: Trial) -> None:
    with t.reader("f") as reader:
        for offset in range(7):
            for length in range(7):
                reader.expect(b"abcde", offset, length)


def around(t: Trial, edge: int) -> None:
    content = noise(2 * edge + 100)
    with t.reader("f") as reader:
        for start, length in ((-1, 1), (-1, 2), (0, 1), (1, 1), (-9, 9), (-1, edge + 2), (0, edge)):
            reader.expect(content, edge + start, length)
        for length in (edge - 1, edge, edge + 1):
            reader.expect(content, 0, length)


EDGES = {"512": 512, "4k": 4 * KiB, "8k": 8 * KiB, "64k": 64 * KiB, "128k": 128 * KiB, "1m": MiB}
for name, edge in EDGES.items():
    contract = f"Reads that start, end or cross at byte {edge:,} give the right bytes."
    case(f"read.around_{name}", contract, {"f": 2 * edge + 100}, only_reads=True, edge=edge)(around)


def in_order(t: Trial, spans: list[tuple[int, int]]) -> None:
    content = noise(_WALKED)
    with t.reader("f") as reader:
        for offset, length in spans:
            reader.expect(content, offset, length)


_WALKED = 200_000
_FORWARDS = [(offset, 9_001) for offset in range(0, _WALKED, 9_001)]
_dice = random.Random(0)
_ORDERS = {
    "forwards": (_FORWARDS, "Consecutive reads give the whole file."),
    "backwards": (_FORWARDS[::-1], "Reads from the end towards the start give the right bytes."),
    "same_twice": ([(5, 100)] * 3, "The same read gives the same bytes again."),
    "overlapping": ([(n * 50, 100) for n in range(8)], "Overlapping reads give the right bytes."),
    "growing": (
        [(7, 4**n) for n in range(9)],
        "A longer read at the same offset is not cut short.",
    ),
    "every_length": ([(n, n) for n in range(1, 70)], "Reads of each length up to 69 are right."),
    "back_to_start": ([(900, 10), (0, 10)], "Offset 0 is the start, whatever was read before."),
    "after_end": (
        [(_WALKED - 1, 2), (0, 10), (_WALKED, 1), (10, 10)],
        "A reader that has met the end of the file still reads, with OK.",
    ),
    "scattered": (
        [(_dice.randrange(_WALKED), _dice.randrange(1, 9_000)) for _ in range(130)],
        "A long run of reads at scattered offsets gives the right bytes each time.",
    ),
}
for name, (spans, contract) in _ORDERS.items():
    case(f"read.{name}", contract, {"f": _WALKED}, only_reads=True, spans=spans)(in_order)


@case(
    "read.huge_offset",
    "An offset that overflows 31, 32 or 63 bits gives no bytes, or an error.",
    {"f": TEN},
    only_reads=True,
)
def huge_offset(t: Trial) -> None:
    with t.reader("f") as reader:
        for offset in (2**31 + 1, 2**32, 2**32 + 1, 2**40, 2**63 - 1, 2**63 + 1, 2**64 - 2):
            if (answer := reader.attempt_read(offset, 4)).ok:
                check(f"the data of {answer.call}", answer.value, b"")
        reader.expect(TEN)


def make_sparse(t: Trial, path: str) -> int:
    """A file that holds TEN after a hole of more than 4 GiB. Returns where TEN starts."""
    with t.on_disk(path).open("wb") as file:
        start = file.seek(4 * GiB + 5)
        file.write(TEN)
    return start


@case("read.beyond_4g", "A read beyond 4 GiB gives the bytes that are there.", when=ON_DISK)
def beyond_4g(t: Trial) -> None:
    start = make_sparse(t, "f")
    with t.reader("f") as reader:
        answer = reader.attempt_read(start, 11)
        check(f"the data of {answer.call}", answer.result(), TEN)


@case(
    "read.two_readers",
    "Two readers of one file are independent, and one outlives the other.",
    {"f": TEN},
    only_reads=True,
)
def two_readers(t: Trial) -> None:
    first, second = t.reader("f"), t.reader("f")
    for offset in (0, 6, 3):
        first.expect(TEN, offset, 2)
        second.expect(TEN, offset + 2, 2)
    first.cleanup()
    second.expect(TEN)


@case(
    "read.two_files",
    "Readers of different files never get each other's bytes.",
    {"a/f": TEN, "b/f": TEN[::-1]},
    only_reads=True,
)
def two_files(t: Trial) -> None:
    first, second = t.reader("a/f"), t.reader("b/f")
    for offset in (0, 5):
        first.expect(TEN, offset, 5)
        second.expect(TEN[::-1], offset, 5)


@case("read.many_readers", "A file can have 70 readers at once.", {"f": TEN}, only_reads=True)
def many_readers(t: Trial) -> None:
    for index, reader in enumerate([t.reader("f") for _ in range(70)]):
        reader.expect(TEN, index % 10, 3)


@case("read.changes_nothing", "Reading leaves a file as it was.", {"f": TEN}, only_reads=True)
def changes_nothing(t: Trial) -> None:
    for _ in range(3):
        t.expect_content("f", TEN)
    t.expect_tree({"f": TEN})


@case(
    "read.just_created",
    "A file whose writer has written nothing yet opens as an empty file.",
    {"f": OPEN},
)
def just_created(t: Trial) -> None:
    t.expect_content("f", b"")


@case(
    "read.after_delete",
    "A reader whose file is deleted gives the old bytes or an error.",
    {"f": TEN},
)
def after_delete(t: Trial) -> None:
    with t.reader("f") as reader:
        reader.expect(TEN, 0, 2)
        if t.attempt("delete_file", "f").ok and (answer := reader.attempt_read(2, 8)).ok:
            check(f"the data of {answer.call}", answer.value, TEN[2:])


def pinned(t: Trial, new_size: int) -> None:
    old = noise(6 * MiB)
    with t.reader("f") as reader:
        reader.expect(old, 0, 100)
        t.write("f", noise(new_size, 1))
        for offset in (5 * MiB, 100):
            if (answer := reader.attempt_read(offset, 100)).ok:
                check(f"the data of {answer.call}", answer.value, old[offset : offset + 100])


for name, size, contract in (
    ("pinned", 6 * MiB, "A reader whose file is replaced gives the old bytes or an error."),
    ("pinned_shrunk", 10, "A reader whose file is replaced by a shorter one reports no false end."),
):
    case(f"read.{name}", contract, {"f": 6 * MiB}, when="pinned_reads", new_size=size)(pinned)


@case(
    "read.size",
    "A reader that knows its file's size gives the true one.",
    {"f": 70_001},
    only_reads=True,
)
def reader_size(t: Trial) -> None:
    with t.reader("f") as reader:
        reader.expect(noise(70_001), 0, 1)
        check("the reader's size", reader.attempt("size").result(), 70_001, None)


def region(t: Trial, content: bytes) -> None:
    check("the memory region", bytes(t.call(MAP, "f")), content)


for name, content, contract in (
    ("region", b"asdf", "A memory region has the file's length and bytes."),
    ("region_one_byte", b"\0", "A file of one NUL byte can be mapped."),
    ("region_page", noise(4096), "A region of exactly one page is whole."),
    ("region_large", noise(MiB + 1), "A region of more than a megabyte is whole."),
):
    case(f"read.{name}", contract, {"f": content}, only_reads=True, content=content)(region)


@case("read.region_of_empty_file", "An empty file cannot be mapped: INVALID_ARGUMENT.", {"f": OPEN})
def region_of_empty_file(t: Trial) -> None:
    t.attempt(MAP, "f").expect(Code.INVALID_ARGUMENT)


@case(
    "read.two_regions",
    "A region stays whole while others are made and released.",
    {"a": 5000, "b": 5001},
    only_reads=True,
)
def two_regions(t: Trial) -> None:
    kept = t.call(MAP, "a")
    for path in "bab":
        t.attempt(MAP, path).expect(OK)
    check("the first region", bytes(kept), noise(5000))
