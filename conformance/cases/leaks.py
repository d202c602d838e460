"""Leaks."""

from collections.abc import Callable

from ..calls import NOT_FOUND
from ..catalog import case
from ..gauges import GAUGES, Gauge, readings
from ..results import Failure
from ..trees import Tree
from ..trial import Trial, if_supported
from .globbing import attempt_glob
from .reading import MAP, TEN

_WARM_UP = 3
_LONG_ROUND = 256
_ROUNDS = (8, 8, 16, 32, 64, 128, *[_LONG_ROUND] * 6)
"""A cache or a pool grows ever less. A leak goes on at a steady rate."""
_FLAT_ROUNDS = 2
"""These clear a gauge. One would not, as something freed just then can make up for a leak."""

_GIVEN: Tree = {"f": TEN, "d/f": TEN, "empty": b"", "d/e/f": TEN}


def no_leak(t: Trial, cycle: Callable[[Trial], object]) -> None:
    for _ in range(_WARM_UP):
        cycle(t)
    growth: dict[Gauge, list[float]] = {gauge: [] for gauge in GAUGES}
    for count in _ROUNDS:
        before = readings()
        for _ in range(count):
            cycle(t)
        for gauge, reading in readings().items():
            growth[gauge].append((reading - before[gauge]) / count)
        suspects = {
            gauge: rates[-3:]
            for gauge, rates in growth.items()
            if sum(rate < gauge.least_leak for rate in rates) < _FLAT_ROUNDS
        }
        if not suspects:
            return
        leaks = {g: rates[-1] for g, rates in suspects.items() if _is_steady(g, rates)}
        if leaks and count == _LONG_ROUND:
            came = ", ".join(f"{rate:,.1f} {gauge.unit}" for gauge, rate in leaks.items())
            raise Failure("hundreds of repetitions kept leaking", "no growth", f"{came} each time")


def _is_steady(gauge: Gauge, rates: list[float]) -> bool:
    return min(rates) >= gauge.least_leak and max(rates) < 1.1 * min(rates)


def _appender(t: Trial) -> None:
    t.append("f", b"x")


def _synced(t: Trial) -> None:
    with t.writer("g") as writer:
        writer.append(TEN)
        writer.flush()
        writer.sync()


def _abandoned(t: Trial) -> None:
    writer = t.writer("g")
    writer.append(TEN)
    writer.cleanup()


def _questions(t: Trial) -> None:
    for op in ("stat", "path_exists", "is_directory", "get_file_size"):
        t.attempt(op, "f")
    t.attempt("paths_exist", ["d"])


def _failed_questions(t: Trial) -> None:
    t.attempt_read("missing", 1).expect(NOT_FOUND)
    t.attempt_read("d", 1)
    for op, path in (("stat", "missing"), ("get_children", "f"), (MAP, "empty"), (MAP, "d")):
        with if_supported():
            t.attempt(op, path)


def _failed_changes(t: Trial) -> None:
    t.attempt("delete_file", "missing")
    for op, *paths in (
        ("delete_dir", "d"),
        ("copy_file", "missing", "g"),
        ("rename_file", "missing", "g"),
    ):
        with if_supported():
            t.attempt(op, *paths)
    if not t.has("flat_names"):
        t.attempt("new_writable_file", "d")
        t.attempt("copy_file", "f", "f/x")
        t.release()


def _moves(t: Trial) -> None:
    t.call("copy_file", "f", "g")
    t.call("rename_file", "g", "h")


def _directories(t: Trial) -> None:
    t.call("recursively_create_dir", "a/b")
    t.call("delete_recursively", "a")


_CYCLES: dict[str, tuple[Callable[[Trial], object], bool, str]] = {
    "reader": (lambda t: t.expect_content("f", TEN), True, "Opening, reading and releasing a file"),
    "region": (lambda t: t.call(MAP, "f"), True, "Making and releasing a memory region"),
    "listing": (lambda t: t.call("get_children", "d"), True, "Listing a directory"),
    "glob": (lambda t: attempt_glob(t, "d/*").result(), True, "Matching a pattern"),
    "questions": (_questions, True, "Asking about a path"),
    "failed_questions": (_failed_questions, True, "A read or question that fails"),
    "writer": (lambda t: t.write("g", TEN), False, "Writing, closing and releasing a file"),
    "appender": (_appender, False, "Appending to a file"),
    "synced": (_synced, False, "Flushing and syncing"),
    "abandoned": (_abandoned, False, "Releasing a writer without `close`"),
    "moves": (_moves, False, "Copying and renaming"),
    "directories": (_directories, False, "Making and deleting directories"),
    "failed_changes": (_failed_changes, False, "A change that fails"),
}
for name, (cycle, only_reads, words) in _CYCLES.items():
    contract = f"{words} leaks no memory and no descriptor."
    case(f"leak.{name}", contract, _GIVEN, only_reads=only_reads, cycle=cycle)(no_leak)
