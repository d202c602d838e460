"""Questions about a path."""

import os
import time

from tffs import uris
from tffs.errors import Code, undeleted

from ..calls import NOT_FOUND, OK, check
from ..catalog import ON_DISK, case
from ..results import Failure, Unsupported
from ..trees import DIR, OPEN
from ..trial import Trial
from .reading import TEN, make_sparse
from .statuses import PLACES, allowed

_SECOND = 10**9


def answer(t: Trial, op: str, path: str, value: object) -> None:
    if op != "stat":
        t.expect(op, path, value)
    elif isinstance(value, int):
        t.expect_size(path, value)
    else:
        check(f"whether {path!r} is a directory", t.call("stat", path).is_dir, True)


for place, size in {"file": len(TEN), "open_file": 0, "empty_dir": None, "full_dir": None}.items():
    path, given, words = PLACES[place]
    kind = "a directory" if size is None else f"a file of {size} bytes"
    for op, value, says in (
        ("path_exists", True, "is OK"),
        ("stat", size, f"says {kind}"),
        ("is_directory", size is None, "is true" if size is None else "is false"),
        *([] if size is None else [("get_file_size", size, f"is {size}")]),
    ):
        case(
            f"stat.{op}.{place}",
            f"`{op}` of {words} {says}.",
            given,
            only_reads=place != "open_file",
            op=op,
            path=path,
            value=value,
        )(answer)


@case(
    "stat.empty_file",
    "An empty file is a file that exists, of size 0.",
    {"f": b""},
    only_reads=True,
)
def empty_file(t: Trial) -> None:
    t.expect_size("f", 0)
    t.expect("path_exists", "f", True)
    t.expect("is_directory", "f", False)
    t.expect("get_file_size", "f", 0)


@case("stat.large_file", "Sizes are exact, in bytes.", {"f": 1_234_567}, only_reads=True)
def large_file(t: Trial) -> None:
    t.expect_size("f", 1_234_567)
    t.expect("get_file_size", "f", 1_234_567)


@case("stat.beyond_4g", "Sizes beyond 4 GiB are exact.", when=ON_DISK)
def beyond_4g(t: Trial) -> None:
    size = make_sparse(t, "f") + len(TEN)
    t.expect_size("f", size)
    t.expect("get_file_size", "f", size)


@case(
    "stat.prefix_is_not_a_path",
    "A name that only begins other names does not exist.",
    {"abc": TEN, "abd/f": TEN},
    only_reads=True,
)
def prefix_is_not_a_path(t: Trial) -> None:
    for op in ("path_exists", "stat", "is_directory"):
        t.attempt(op, "ab").expect(NOT_FOUND)


@case(
    "stat.file_among_longer_names",
    "A file is a file, whatever other names begin with its own.",
    {"a": TEN, "ab/f": b"x", "a.b": b"x"},
    only_reads=True,
)
def file_among_longer_names(t: Trial) -> None:
    t.expect_size("a", len(TEN))
    t.expect("is_directory", "a", False)


@case("stat.mtime", "The time of a new file is today's, in nanoseconds since 1970.", {"f": TEN})
def mtime(t: Trial) -> None:
    found = t.call("stat", "f").mtime_ns
    if not found:
        raise Unsupported("the plugin gives no modification times")
    if abs(found - time.time_ns()) > 86_400 * _SECOND:
        raise Failure("the mtime of 'f' is wrong", f"about {time.time_ns()}", str(found))
    t.write("f", b"newer")
    check("whether the time went back after a write", t.call("stat", "f").mtime_ns < found, False)


@case(
    "stat.mtime_on_disk",
    "The time of a file is that of its last change, to the second.",
    {"f": TEN},
    when=ON_DISK,
)
def mtime_on_disk(t: Trial) -> None:
    os.utime(t.on_disk("f"), (1_000_000_000, 1_500_000_000))
    check("the mtime in seconds", t.call("stat", "f").mtime_ns // _SECOND, 1_500_000_000)


@case(
    "stat.version",
    "A file's version, if it has one, is stable and changes with its content.",
    {"f": TEN},
)
def version(t: Trial) -> None:
    if (old := t.call("stat", "f").version) is None:
        raise Unsupported("the plugin gives no versions")
    check("the version of an unchanged file", t.call("stat", "f").version, old)
    t.write("f", TEN[::-1])
    check("whether the version changed", t.call("stat", "f").version != old, True)


def many(t: Trial, places: dict[str, str]) -> None:
    asked = t.attempt("paths_exist", list(places))
    check(f"the number of statuses of {asked.call}", len(asked.result()), len(places))
    for (path, place), code in zip(places.items(), asked.value, strict=True):
        check(f"the status of {path!r}", Code(code), *allowed("path_exists", place, t.ops.traits))
    # A native plugin can also be asked without an array for the statuses.
    if all_exist := getattr(t.ops.plugin, "all_paths_exist", None):
        call = f"{asked.call} with no status array"
        found = t.record("paths_exist", call, lambda: all_exist([*map(t.uri, places)])).result()
        check(call, found, all(code == OK for code in asked.value))


_MIXED = {"d": "empty_dir", "f": "file", "f/x": "through_file", "x": "missing"}
for name, places, contract in (
    ("all", {"f": "file", "g": "file"}, "is true, with OK for each, if all paths exist"),
    ("mixed", _MIXED, "is false, with each path's own status in order, if some do not"),
    (
        "first_missing",
        {"x": "missing", "y": "missing", "f": "file"},
        "goes on after a missing path",
    ),
    ("none", {}, "is true for no paths"),
):
    given = {"d": DIR, "f": OPEN, "g": OPEN}
    case(f"stat.paths_exist.{name}", f"`paths_exist` {contract}.", given, places=places)(many)


@case(
    "stat.undeleted_counts",
    "`delete_recursively` that cannot start counts 0 files and 1 directory.",
)
def undeleted_counts(t: Trial) -> None:
    failed = t.attempt("delete_recursively", "x").expect(NOT_FOUND)
    check(
        "the count of undeleted files and directories",
        failed.error and undeleted(failed.error),
        (0, 1),
    )


def _translated(t: Trial, uri: str) -> str:
    name: str = t.record("", f"translate_name({uri!r})", lambda: t.ops.translate_name(uri)).result()
    return name


@case(
    "stat.translate_name",
    "`translate_name` resolves `.`, `..` and repeated slashes, or keeps the URI whole.",
    only_reads=True,
)
def translate_name(t: Trial) -> None:
    if scheme := uris.split(t.folder)[0]:
        for slashes in ("", "/", "//"):
            _translated(t, f"{scheme}://{slashes}")  # Any name will do, but there must be one.
    folder = _translated(t, t.folder)
    for path, clean in {"f": "f", "d/f": "d/f", "./f": "f", "d//e/../././/f": "d/f"}.items():
        # On a store with flat names, "." and ".." are names like any other.
        literal = [f"{folder}/{path}"] if t.has("flat_names") or folder == t.folder else []
        check(f"the name of {path!r}", _translated(t, t.uri(path)), f"{folder}/{clean}", *literal)


@case(
    "stat.translate_name_is_literal",
    "`translate_name` gives different files different names.",
    only_reads=True,
)
def translate_name_is_literal(t: Trial) -> None:
    paths = ["a", "A", "a ", "a.", ".a", "..a", "a b", "a%20b", "a+b", "a?b", "a#b", "a/b", "a\\b"]
    paths += ["n" * length for length in range(1, 130)]
    names = {_translated(t, t.uri(path)) for path in paths}
    check("the number of different names", len(names), len(paths))
