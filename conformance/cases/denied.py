"""When the store says no."""

import contextlib
import fcntl
import os
import resource
from collections.abc import Iterator

from tffs.errors import Code, undeleted

from .. import gauges
from ..calls import ANY_ERROR, NOT_FOUND, check
from ..catalog import ON_DISK, case
from ..results import Failure, Unsupported
from ..trees import DIR, KiB, Tree, noise
from ..trial import Trial, if_supported
from .reading import TEN

_NOBODY = 65534
_ROOM = 200 * KiB


@contextlib.contextmanager
def _limited(t: Trial, limit: int, value: int, remark: str) -> Iterator[None]:
    old = resource.getrlimit(limit)
    t.journal.note(remark)
    resource.setrlimit(limit, (value, old[1]))
    try:
        yield
    finally:
        resource.setrlimit(limit, old)
        t.journal.note("the limit is lifted")


def _full_disk(t: Trial) -> contextlib.AbstractContextManager[None]:
    return _limited(t, resource.RLIMIT_FSIZE, _ROOM, f"no file can grow beyond {_ROOM:,} bytes")


def no_room(t: Trial, lengths: list[int], last: str) -> None:
    pieces = [noise(length, index) for index, length in enumerate(lengths)]
    writer = t.writer("f")
    with _full_disk(t):
        is_stored = all(writer.attempt_append(piece).ok for piece in pieces)
        is_stored = is_stored and writer.attempt(last).ok
    if is_stored:
        t.expect_content("f", b"".join(pieces))


for name, lengths, last, contract in (
    ("short_write", [2 * _ROOM], "close", "A write that is cut short"),
    ("close", [_ROOM, 10], "close", "Bytes that find no room by `close`"),
    ("sync", [_ROOM, 10], "sync", "Bytes that find no room by `sync`"),
):
    contract += " must be reported by some call."
    case(f"denied.no_room_{name}", contract, when=ON_DISK, lengths=lengths, last=last)(no_room)


def no_room_for_target(t: Trial, op: str) -> None:
    with _full_disk(t):
        answer = t.attempt(op, "f", "g")
    t.expect_content("g" if answer.ok else "f", noise(_ROOM + 10))


for verb in ("copy", "rename"):
    contract = f"`{verb}_file` that runs out of room fails, and keeps its source."
    case(f"denied.no_room_{verb}", contract, {"f": _ROOM + 10}, when=ON_DISK, op=f"{verb}_file")(
        no_room_for_target
    )


def _break_descriptors(t: Trial) -> None:
    """Swap each descriptor of "f" for one that cannot be read or synced."""
    numbers = gauges.descriptors_of(t.on_disk("f"))
    if not numbers or any(fcntl.fcntl(n, fcntl.F_GETFL) & os.O_DSYNC for n in numbers):
        raise Unsupported("the plugin holds no descriptor whose failure it must notice")
    t.journal.note("from now on, the system fails each call on the plugin's descriptor")
    broken = os.open(os.devnull, os.O_WRONLY | getattr(os, "O_PATH", 0))
    for number in numbers:
        os.dup2(broken, number)
    os.close(broken)


@case(
    "denied.read_fails",
    "A read that fails is an error, and not the end of the file.",
    {"f": _ROOM},
    when=ON_DISK,
)
def read_fails(t: Trial) -> None:
    reader = t.reader("f")
    _break_descriptors(t)
    if (answer := reader.attempt_read(_ROOM - 10, 10)).ok:
        check(f"the data of {answer.call}", answer.value, noise(_ROOM)[-10:])
    elif hasattr(reader.raw, "read_with_status"):
        count, _ = reader.attempt("read_with_status", 0, memoryview(bytearray(10))).result()
        check("the count of a read that failed", count, -1)


@case(
    "denied.sync_fails",
    "A `sync` that cannot reach the disk is an error.",
    when=ON_DISK,
    unless="publish_on_close",
)
def sync_fails(t: Trial) -> None:
    writer = t.writer("f")
    writer.append(TEN)
    writer.flush()
    _break_descriptors(t)
    answer = writer.attempt("sync")
    # The plugin may have had another way to the disk.
    if not gauges.shows_dirty_pages(t.on_disk()) or gauges.dirty_pages(t.on_disk("f")):
        answer.expect(*ANY_ERROR)


def _expect_truth_or_error(t: Trial, op: str, path: str, truth: object) -> None:
    with if_supported():
        answer = t.attempt_read(path, 11) if op == "read" else t.attempt(op, path)
        if answer.expect(*set(Code) - {NOT_FOUND}).ok and truth is not None:
            check(answer.call, answer.value, truth)


def _ask_about_existing_paths(t: Trial) -> None:
    _expect_truth_or_error(t, "read", "d/f", TEN)
    _expect_truth_or_error(t, "path_exists", "d/f", True)
    _expect_truth_or_error(t, "stat", "d/f", None)
    _expect_truth_or_error(t, "get_file_size", "d/f", len(TEN))
    _expect_truth_or_error(t, "get_children", "d", ["f"])


@case(
    "denied.no_descriptors",
    "With no descriptor to spare, no file is reported missing or empty.",
    {"d/f": TEN},
    when=ON_DISK,
)
def no_descriptors(t: Trial) -> None:
    _ask_about_existing_paths(t)
    with _limited(t, resource.RLIMIT_NOFILE, 3, "no file can be opened"):
        _ask_about_existing_paths(t)


@contextlib.contextmanager
def _locked(t: Trial, mode: int) -> Iterator[None]:
    """Set the mode of "d". Root ignores modes, so root acts as nobody meanwhile."""
    is_root = os.geteuid() == 0
    t.journal.note(f"the mode of 'd' is {mode:03o}")
    t.on_disk("d").chmod(mode)
    try:
        if is_root:
            with contextlib.suppress(OSError):  # A container may know no other user.
                os.seteuid(_NOBODY)
        yield
    finally:
        if is_root:
            os.seteuid(0)
        with contextlib.suppress(FileNotFoundError):
            t.on_disk("d").chmod(0o755)


@case(
    "denied.not_absent",
    "A path that may not be looked at is not reported missing or empty.",
    {"d/f": TEN},
    when=ON_DISK,
)
def not_absent(t: Trial) -> None:
    _ask_about_existing_paths(t)
    with _locked(t, 0o000):
        _ask_about_existing_paths(t)


def forbidden(t: Trial, op: str, paths: tuple[str, ...]) -> None:
    before = sorted(t.on_disk().rglob("*"))
    with _locked(t, 0o555):
        answer = t.attempt(op, *paths)
    if answer.ok and sorted(t.on_disk().rglob("*")) == before:
        raise Failure(
            f"{answer.call} changed nothing, and hid that", "PERMISSION_DENIED", str(answer)
        )
    answer.expect(*set(Code) - {NOT_FOUND})
    if op == "delete_recursively" and answer.error:
        check("whether anything is counted as undeleted", any(undeleted(answer.error)), True)


for op, *paths in (
    ("delete_file", "d/f"),
    ("delete_dir", "d/e"),
    ("delete_recursively", "d"),
    ("create_dir", "d/new"),
    ("rename_file", "d/f", "d/g"),
    ("copy_file", "d/f", "d/g"),
):
    contract = f"`{op}` without permission fails, and not with NOT_FOUND."
    case(f"denied.{op}", contract, {"d/f": TEN, "d/e": DIR}, when=ON_DISK, op=op, paths=paths)(
        forbidden
    )


_KEPT: Tree = {"f": TEN, "d": DIR}


def read_only(t: Trial, op: str, paths: tuple[str, ...]) -> None:
    with if_supported():
        answer = t.attempt(op, *paths)
        if answer.ok and op.startswith("new_"):
            answer = answer.value.attempt("close")
        answer.expect(*ANY_ERROR)
    t.expect_content("f", TEN)
    t.expect_tree(_KEPT)


for op, *paths in (
    ("new_writable_file", "f"),
    ("new_appendable_file", "g"),
    ("create_dir", "e"),
    ("delete_file", "f"),
    ("delete_dir", "d"),
    ("delete_recursively", "d"),
    ("rename_file", "f", "g"),
    ("copy_file", "f", "g"),
):
    contract = f"A read-only plugin refuses `{op}`, and changes nothing."
    case(
        f"denied.read_only.{op}",
        contract,
        _KEPT,
        only_reads=True,
        when="read_only",
        op=op,
        paths=paths,
    )(read_only)
