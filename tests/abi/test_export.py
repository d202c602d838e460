"""Python tables through C and back."""

import ctypes
import errno
import signal
import sys

import pytest

from tffs import abi, table
from tffs.errors import Code, code_of, from_status, undeleted, with_undeleted
from tffs.ops import OP_NAMES, Option, Reader, Stat
from tffs.plugins.local import LocalPlugin


class Plugin:
    def __init__(self, **ops):
        vars(self).update(ops)


def through_c(plugin):
    return table.build(abi.round_trip(table.build(plugin), "test"))


def raising(error):
    def op(*arguments):
        raise error

    return op


def test_every_file_op(tmp_path):
    ops, root = through_c(LocalPlugin()), f"file://{tmp_path}"
    assert ops.own == set(OP_NAMES[: OP_NAMES.index("scan")])
    ops.recursively_create_dir(f"{root}/a/b")
    ops.create_dir(f"{root}/é")
    for new_file in (ops.new_writable_file, ops.new_appendable_file):
        writer = new_file(f"{root}/a/one")
        writer.append(memoryview(b"\0\xff"))
        writer.flush()
        writer.sync()
        position = writer.tell()
        writer.close()
        writer.cleanup()
    ops.copy_file(f"{root}/a/one", f"{root}/two")
    ops.rename_file(f"{root}/two", three := f"{root}/three")
    ops.flush_caches()
    assert position == ops.get_file_size(three) == 4
    assert (
        ops.read_range(three) == ops.new_read_only_memory_region_from_file(three) == b"\0\xff" * 2
    )
    assert ops.stat(three) == Stat(4, (tmp_path / "three").stat().st_mtime_ns)
    assert ops.is_directory(root) and not ops.is_directory(three)
    assert ops.paths_exist([three, f"{root}/two"] * 600) == [Code.OK, Code.NOT_FOUND] * 600
    assert ops.plugin.all_paths_exist([root]) and not ops.plugin.all_paths_exist([f"{root}/two"])
    assert sorted(ops.get_children(root)) == ["a", "three", "é"]
    assert ops.get_matching_paths(f"{root}/*/o?e") == [f"{root}/a/one"]
    ops.delete_recursively(f"{root}/a")
    ops.delete_dir(f"{root}/é")
    ops.delete_file(three)
    assert ops.get_children(root) == [] and not ops.path_exists(three)


def test_configuration():
    options = {}
    ops = through_c(
        Plugin(
            get_filesystem_configuration=lambda: list(options.values()),
            set_filesystem_configuration=lambda new: options.update({o.name: o for o in new}),
        )
    )
    assert ops.get_filesystem_configuration() == []
    given = [Option("a", [-(2**63), 2], "Two numbers", True), Option("b", [0.5]), Option("c", [])]
    ops.set_filesystem_configuration(given)
    ops.set_filesystem_configuration_option(binary := Option("d", [b"x\0y", b""]))
    assert ops.get_filesystem_configuration() == [*given, binary]
    assert ops.get_filesystem_configuration_option("d") == binary
    assert ops.get_filesystem_configuration_keys() == ["a", "b", "c", "d"]
    with pytest.raises(FileNotFoundError):
        ops.get_filesystem_configuration_option("e")


def test_a_missing_op_is_an_empty_slot_and_uris_stay_whole():
    seen = []
    ops = through_c(Plugin(create_dir=seen.append))
    ops.create_dir("test://bucket")
    ops.create_dir("test://bucket/a//b")
    assert seen == ["test://bucket", "test://bucket/a//b"]
    assert "stat" not in ops.own


@pytest.mark.parametrize("code", [code for code in Code if code])
def test_every_status_survives(code):
    with pytest.raises(OSError, match="the cause") as caught:
        through_c(Plugin(stat=raising(from_status(code, "the cause")))).stat("test://a")
    assert code_of(caught.value) is code


@pytest.mark.parametrize(
    ("error", "kind", "text"),
    [
        (OSError(errno.EISDIR, "in other words"), IsADirectoryError, "in other words"),
        (NotADirectoryError("no errno"), NotADirectoryError, "no errno"),
        (ZeroDivisionError("a bug"), OSError, "ZeroDivisionError: a bug"),
        (RuntimeError("\udcff" + "é" * 9000), OSError, "éé: 'test"),
    ],
)
def test_exceptions_become_statuses(error, kind, text):
    with pytest.raises(kind, match=text):
        through_c(Plugin(stat=raising(error))).stat("test://a")


def test_an_exception_that_cannot_be_printed_is_still_a_failure(caplog):
    class Unprintable(Exception):
        __str__ = None

    with pytest.raises(OSError):
        through_c(Plugin(create_dir=raising(Unprintable()))).create_dir("test://a")
    assert "a call from C failed" in caplog.text


def test_an_op_with_no_status_logs_its_failure(caplog):
    through_c(Plugin(flush_caches=raising(RuntimeError("stuck")))).flush_caches()
    assert "stuck" in caplog.text


def test_undeleted_counts_survive():
    error = with_undeleted(PermissionError("locked"), 3, 2)
    with pytest.raises(PermissionError) as caught:
        through_c(Plugin(delete_recursively=raising(error))).delete_recursively("test://a")
    assert undeleted(caught.value) == (3, 2)


@pytest.mark.parametrize("answer", [None, "text", -1, 2**70])
def test_nonsense_from_python_raises(answer):
    reader = Plugin(read=lambda offset, buffer: answer, cleanup=lambda: None)
    ops = through_c(
        Plugin(
            new_random_access_file=lambda uri: reader,
            get_file_size=lambda uri: answer,
            get_children=lambda uri: [answer, "a\0b"],
            stat=lambda uri: answer,
        )
    )
    for op in (ops.read_range, ops.get_file_size, ops.get_children, ops.stat):
        with pytest.raises(OSError):
            op("test://a")


def test_a_read_lands_in_the_callers_buffer():
    def address(view):
        return ctypes.addressof(ctypes.c_char.from_buffer(view))

    class Spy(Reader):
        def read(self, offset, buffer):
            seen.append(address(buffer))
            return 0

    seen, buffer = [], memoryview(bytearray(8))
    ops = through_c(Plugin(new_random_access_file=lambda uri: Spy()))
    reader = ops.new_random_access_file("test://a")
    assert reader.read_with_status(0, buffer) == (0, Code.OUT_OF_RANGE)
    assert seen == [address(buffer)]


@pytest.mark.parametrize(
    ("handler", "kind"),
    [(signal.default_int_handler, KeyboardInterrupt), (lambda *_: sys.exit(3), SystemExit)],
)
def test_a_signal_in_a_callback_reaches_the_program(handler, kind):
    ops = through_c(Plugin(create_dir=lambda uri: signal.raise_signal(signal.SIGUSR1)))
    previous = signal.signal(signal.SIGUSR1, handler)
    try:
        with pytest.raises(kind):
            ops.create_dir("test://a")
    finally:
        signal.signal(signal.SIGUSR1, previous)


def test_a_read_that_fails_as_out_of_range_is_not_the_end_of_the_file():
    reader = Reader()
    reader.read = raising(OSError(errno.EOVERFLOW, "too large"))
    with pytest.raises(OSError, match="too large"):
        through_c(Plugin(new_random_access_file=lambda uri: reader)).read_range("test://a/b")
