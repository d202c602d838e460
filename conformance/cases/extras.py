"""Ops that the C table lacks, and configuration."""

from tffs.errors import Code
from tffs.ops import Option

from ..calls import ANY_ERROR, NOT_FOUND, Answer, check
from ..catalog import case
from ..results import Unsupported
from ..trees import DIR, MiB, Tree, ancestors, noise
from ..trial import Trial
from .directories import SIBLINGS
from .moving import BRANCHES, below
from .reading import TEN

_SCANNED: Tree = {"a": TEN, "ab/f": b"x", "ab/e/g": b"", "b": DIR}


def scan(t: Trial, entries: dict[str, int | None], **options: object) -> None:
    """`entries` has the size of each file, and None for each directory."""
    found = t.call("scan", "", **options)
    names = [name for name, _ in found]
    check("the list of scanned names", sorted(names), sorted(entries))
    check(
        "the size of a scanned entry",
        {name: None if s.is_dir else s.size for name, s in found},
        entries,
    )
    early = [name for i, name in enumerate(names) if not set(ancestors(name)) <= set(names[:i])]
    check("the list of entries that came before their directory", early, [])


_TOP, _LOWER = {"a": 10, "ab": None}, {"ab/f": 1, "ab/e": None, "ab/e/g": 0}
for name, entries, options, contract in (
    ("scan", {**_TOP, "b": None}, {}, "gives each entry with its kind and size"),
    ("scan_recursive", {**_TOP, **_LOWER, "b": None}, {"recursive": True}, "gives parents first"),
    ("scan_prefix", _TOP, {"prefix": "a"}, "gives only the names with a prefix"),
    (
        "scan_prefix_recursive",
        _TOP | _LOWER,
        {"prefix": "a", "recursive": True},
        "prunes by prefix",
    ),
    ("scan_prefix_unmatched", {}, {"prefix": "x"}, "is empty, and OK, if no name has the prefix"),
):
    case(
        f"extra.{name}",
        f"`scan` {contract}.",
        _SCANNED,
        only_reads=True,
        entries=entries,
        **options,
    )(scan)


@case(
    "extra.missing",
    "`scan`, `read_range` and `read_ranges` of a missing path give NOT_FOUND.",
    only_reads=True,
)
def missing(t: Trial) -> None:
    t.attempt("read_range", "x").expect(NOT_FOUND)
    t.attempt("read_ranges", "x", [(0, 1)]).expect(NOT_FOUND)
    t.attempt("scan", "x").expect(NOT_FOUND)


def slices(t: Trial, size: int, spans: list[tuple[int, int | None]]) -> None:
    content = noise(size)
    for start, end in spans:
        answer = t.attempt("read_range", "f", start, end)
        check(answer.call, answer.result(), content[start:end])
    answer = t.attempt("read_ranges", "f", spans)
    check(answer.call, list(answer.result()), [content[start:end] for start, end in spans])


_SLICES: dict[str, tuple[int, list[tuple[int, int | None]], str]] = {
    "inside": (
        10,
        [(0, None), (6, 10), (2, 5), (3, 7), (2, 5)],
        "that overlap or are out of order",
    ),
    "negative": (10, [(-3, None), (0, -2), (-5, -1), (-99, None)], "counted from the end"),
    "beyond": (10, [(5, 99), (10, None), (11, 20)], "that reach beyond the end"),
    "empty": (10, [(0, 0), (4, 4), (7, 2)], "that are empty or reversed"),
    "of_empty_file": (0, [(0, None), (0, 5), (-5, None)], "of an empty file"),
    "large": (3 * MiB, [(0, None), (2 * MiB, None), (5, 9), (MiB, MiB + 1)], "of a large file"),
}
for name, (size, spans, words) in _SLICES.items():
    contract = f"`read_range` and `read_ranges` follow Python's slices for ranges {words}."
    case(f"extra.ranges_{name}", contract, {"f": size}, only_reads=True, size=size, spans=spans)(
        slices
    )


@case("extra.exclusive", "`new_exclusive_file` creates a missing file.")
def exclusive(t: Trial) -> None:
    t.write("f", TEN, op="new_exclusive_file")
    t.expect_tree({"f": TEN})


def exclusive_refused(t: Trial, old: bytes, size: int) -> None:
    answer = t.attempt("new_exclusive_file", "f")
    if answer.ok and t.has("publish_on_close"):
        writer = answer.value
        answer = writer.attempt_append(noise(size))
        answer = writer.attempt("close") if answer.ok else answer
    answer.expect(Code.ALREADY_EXISTS)
    t.expect_content("f", old)


for name, old, size, words in (
    ("small", TEN, 3, "a small file over another"),
    ("empty", TEN, 0, "an empty file over another"),
    ("over_empty", b"", 3, "a file over an empty one"),
    ("large", TEN, 9 * MiB, "a file of several parts over another"),
):
    contract = f"`new_exclusive_file` refuses to write {words}: ALREADY_EXISTS."
    case(f"extra.exclusive_{name}", contract, {"f": old}, old=old, size=size)(exclusive_refused)


@case(
    "extra.atomic",
    "`new_atomic_file` replaces a file at `close`, and leaves nothing else.",
    {"f": TEN},
)
def atomic(t: Trial) -> None:
    t.write("f", b"new", op="new_atomic_file")
    t.expect_tree({"f": b"new"})


@case(
    "extra.atomic_discarded",
    "A file is as it was until an atomic writer closes, and if it never does.",
    {"f": TEN},
)
def atomic_discarded(t: Trial) -> None:
    if not (t.has("publish_on_close") or "rename_file" in t.ops.own):
        t.need_own("new_atomic_file")
    writer = t.writer("f", "new_atomic_file")
    writer.append(noise(100_000))
    t.expect_content("f", TEN)
    writer.attempt("discard").result()
    writer.cleanup()
    t.expect_tree({"f": TEN})


@case("extra.discard_keeps_synced", "`discard` never takes back old or synced bytes.", {"f": TEN})
def discard_keeps_synced(t: Trial) -> None:
    writer = t.appender("f")
    writer.append(b"a")
    writer.sync()
    writer.append(b"b")
    writer.attempt("discard").result()
    writer.cleanup()
    t.expect_content("f", TEN + b"a", TEN + b"ab")


@case(
    "extra.delete_files",
    "`delete_files` deletes those named, and counts a missing one as deleted.",
    {**SIBLINGS, "a": TEN, "b*": TEN, "bb": TEN},
)
def delete_files(t: Trial) -> None:
    t.call("delete_files", [])
    t.call("delete_files", ["a", "missing", "b*"])
    t.expect_tree({**SIBLINGS, "bb": TEN})


_SOURCE: Tree = {**SIBLINGS, **below("a", BRANCHES)}


@case(
    "extra.copy_tree",
    "`copy_tree` copies every file and empty directory, and nothing else.",
    _SOURCE,
)
def copy_tree(t: Trial) -> None:
    t.call("copy_tree", "a", "g")
    t.expect_tree({**_SOURCE, **below("g", BRANCHES)})


@case(
    "extra.copy_tree_merges",
    "`copy_tree` replaces files of the same name, and keeps the others.",
    {"a/f": b"new", "g/f": TEN, "g/h": TEN},
)
def copy_tree_merges(t: Trial) -> None:
    t.call("copy_tree", "a", "g")
    t.expect_tree({"a/f": b"new", "g/f": b"new", "g/h": TEN})


@case("extra.rename_tree", "`rename_tree` moves the whole tree, and nothing else.", _SOURCE)
def rename_tree(t: Trial) -> None:
    t.call("rename_tree", "a", "g")
    t.expect_tree({**SIBLINGS, **below("g", BRANCHES)})


def tree_refused(t: Trial, op: str, source: str, target: str) -> None:
    t.attempt(op, source, target).expect(*ANY_ERROR)
    t.expect_tree(_TWO_TREES)


_TWO_TREES: Tree = {"a/f": TEN, "g/f": b"other"}
for name, op, source, target, words in (
    ("copy_tree_into_itself", "copy_tree", "a", "a/b", "into itself"),
    ("rename_tree_into_itself", "rename_tree", "a", "a/b", "into itself"),
    ("rename_tree_occupied", "rename_tree", "a", "g", "onto a directory that is not empty"),
    ("rename_tree_missing", "rename_tree", "x", "g", "of a missing directory"),
):
    contract = f"`{op}` {words} fails, and changes nothing."
    case(f"extra.{name}", contract, _TWO_TREES, op=op, source=source, target=target)(tree_refused)


def _options(t: Trial) -> list[Option]:
    op = "get_filesystem_configuration"
    if not any(name.startswith(op) for name in t.ops.own):
        raise Unsupported("the plugin shows no configuration")
    options: list[Option] = []  # Their values may be secrets, so they stay off the record.
    t.record(op, f"{op}()", lambda: options.extend(t.ops.get_filesystem_configuration())).result()
    return options


@case(
    "extra.configuration", "The options, their keys and each single option agree.", only_reads=True
)
def configuration(t: Trial) -> None:
    options = _options(t)
    op = "get_filesystem_configuration_keys"
    keys = t.record(op, f"{op}()", t.ops.get_filesystem_configuration_keys).result()
    check("the list of keys", sorted(keys), sorted(option.name for option in options))
    for option in options:
        check(f"whether {option.name!r} is the same alone", _is_current(t, option).result(), True)


def _is_current(t: Trial, option: Option) -> Answer:
    op = "get_filesystem_configuration_option"
    call = f"{op}({option.name!r}) is as listed"
    return t.record(op, call, lambda: [*getattr(t.ops, op)(option.name).values] == [*option.values])


@case(
    "extra.unknown_option",
    "Asking for an option that does not exist gives NOT_FOUND.",
    only_reads=True,
)
def unknown_option(t: Trial) -> None:
    _options(t)
    _is_current(t, Option("no-such-option", [])).expect(NOT_FOUND)
