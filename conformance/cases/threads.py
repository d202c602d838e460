"""Threads."""

import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from tffs.defaults.files import finishing
from tffs.errors import Code, code_of
from tffs.ops import Reader

from ..calls import OK, check
from ..catalog import case
from ..results import Failure
from ..trees import DIR, KiB, noise
from ..trial import Trial
from .appending import expect_records
from .reading import TEN

THREADS = 8
_SIZE = 256 * KiB


def together(t: Trial, what: str, work: Callable[[int], object], seconds: float = 0) -> None:
    """Run `work(index)` in each thread, again and again for `seconds`, so that races get a chance.

    A race needs calls in quick succession, so those made for that purpose are off the record.
    """
    t.journal.note(f"{THREADS} threads: {what}")
    start, has_failed = threading.Barrier(THREADS), threading.Event()

    def repeat(index: int) -> None:
        start.wait()
        deadline = time.monotonic() + seconds
        try:
            work(index)
            while time.monotonic() < deadline and not has_failed.is_set():
                work(index)
        except Exception as error:
            has_failed.set()
            if isinstance(error, OSError):
                came = f"{code_of(error).name} ({error.strerror})"
                raise Failure(f"a call failed in one of the threads: {what}", "OK", came) from error
            raise

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(repeat, range(THREADS)))


def _read_at_random(reader: Reader, content: bytes, dice: random.Random, longest: int) -> None:
    for _ in range(5):
        offset, buffer = dice.randrange(len(content)), bytearray(dice.randint(1, longest))
        count = reader.read(offset, memoryview(buffer))
        what = f"the data of read(offset={offset}, n={len(buffer)}) among other threads"
        check(what, bytes(buffer[:count]), content[offset : offset + len(buffer)])


def shared_reader(t: Trial, longest: int) -> None:
    content, dice = noise(_SIZE), random.Random(t.target.seed)
    with t.reader("f") as reader:
        reader.expect(content, 0, 1)
        what = "read one file at scattered offsets through one reader"
        together(t, what, lambda _: _read_at_random(reader.raw, content, dice, longest), 0.5)


for name, longest in (("small", 64), ("large", _SIZE)):
    contract = f"Threads that share a reader each get the bytes of their own {name} reads."
    case(f"threads.{name}_reads", contract, {"f": _SIZE}, only_reads=True, longest=longest)(
        shared_reader
    )


@case(
    "threads.own_readers",
    "Threads that read different files each get their own file's bytes.",
    {f"f{index}": _SIZE + index for index in range(THREADS)},
    only_reads=True,
)
def own_readers(t: Trial) -> None:
    dice = random.Random(t.target.seed)
    files = [(t.reader(f"f{index}"), noise(_SIZE + index)) for index in range(THREADS)]
    files[0][0].expect(files[0][1], 0, 1)

    def read(index: int) -> None:
        _read_at_random(files[index][0].raw, files[index][1], dice, _SIZE)

    together(t, "each reads a file of its own", read, 0.2)


@case("threads.own_writers", "Threads that write different files do not mix their bytes.")
def own_writers(t: Trial) -> None:
    t.write("f", TEN)
    contents = [noise(_SIZE, index) for index in range(THREADS)]

    def write(index: int) -> None:
        with finishing(t.ops.new_writable_file(t.uri(f"f{index}"))) as writer:
            for start in range(0, _SIZE, KiB):
                writer.append(memoryview(contents[index])[start : start + KiB])

    together(t, "each writes a file of its own", write)
    for index, content in enumerate(contents):
        t.expect_content(f"f{index}", content)


@case(
    "threads.appenders",
    "Of threads that append to one file, none silently loses bytes.",
    {"f": TEN},
)
def appenders(t: Trial) -> None:
    acknowledged: list[bytes] = []
    doubtful: list[bytes] = []
    t.append("f")

    def append(index: int) -> None:
        for line in (b"%d %d\n" % (index, turn) for turn in range(3)):
            try:
                t.append("f", line)
                acknowledged.append(line)
            except Failure:
                doubtful.append(line)

    together(t, "each appends lines to one file", append)
    expect_records(t, TEN, acknowledged, doubtful)


@case(
    "threads.stat",
    "Threads that ask about different paths each get their own answer.",
    {f"f{index}": index for index in range(THREADS)},
    only_reads=True,
)
def stat(t: Trial) -> None:
    t.expect_size("f1", 1)

    def ask(index: int) -> None:
        check(f"the size of 'f{index}'", t.ops.stat(t.uri(f"f{index}")).size, index)
        check("whether a missing path exists", t.ops.path_exists(t.uri(f"no{index}")), False)

    together(t, "each calls stat and path_exists on paths of its own", ask, 0.2)


@case(
    "threads.listings",
    "Threads that list different directories each get their own names.",
    {f"d{index}/f{index}": b"x" for index in range(THREADS)},
    only_reads=True,
)
def listings(t: Trial) -> None:
    t.expect_children("d0", ["f0"])

    def ask(index: int) -> None:
        check(f"the listing of 'd{index}'", t.ops.get_children(t.uri(f"d{index}")), [f"f{index}"])

    together(t, "each lists a directory of its own", ask, 0.2)


@case(
    "threads.copies",
    "Threads that copy different files do not mix their bytes.",
    {f"f{index}": _SIZE + index for index in range(THREADS)},
)
def copies(t: Trial) -> None:
    together(t, "each copies a file", lambda index: t.call("copy_file", f"f{index}", f"g{index}"))
    for index in range(THREADS):
        t.expect_content(f"g{index}", noise(_SIZE + index))


@case(
    "threads.one_tree", "Threads that make the same chain of directories all succeed.", {"a": DIR}
)
def one_tree(t: Trial) -> None:
    together(t, "each makes a/b/c/d", lambda _: t.call("recursively_create_dir", "a/b/c/d"))
    t.expect_tree({"a/b/c/d": DIR})


@case("threads.exclusive", "Of threads that create one file exclusively, exactly one succeeds.")
def exclusive(t: Trial) -> None:
    t.need_own("new_exclusive_file")
    winners = []

    def create(index: int) -> None:
        answer = t.attempt("new_exclusive_file", "f")
        if answer.ok:
            writer = answer.value
            writer.append(b"%d" % index)
            answer = writer.attempt("close")
        if answer.expect(OK, Code.ALREADY_EXISTS, Code.ABORTED).ok:
            winners.append(index)

    together(t, "each creates the same file", create)
    check("the number of threads that created the file", len(winners), 1)
    t.expect_content("f", b"%d" % winners[0])
