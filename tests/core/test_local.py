"""The local disk, in good times and bad."""

import contextlib
import errno
import mmap
import os
import resource
import shutil
import signal
import stat
import sys
import tempfile
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest
from core.helpers import (
    finish,
    make_tree,
    read_tree,
    run_together,
    start_python,
    unprivileged,
)
from support.needs import need

import tffs
from tffs.errors import Code, undeleted

BIG = bytes(range(256)) * 4096


def spy(monkeypatch, name, note=lambda *args: None):
    """Record the calls of a function in `os`, which still does its work."""
    real, calls = getattr(os, name), []
    monkeypatch.setattr(os, name, lambda *args: calls.append(note(*args)) or real(*args))
    return calls


def test_sync_reaches_the_disk_for_the_file_and_once_for_its_folder(tmp_path, monkeypatch):
    synced = spy(monkeypatch, "fsync", lambda descriptor: os.fstat(descriptor).st_ino)
    monkeypatch.chdir(tmp_path)
    with tffs.open("f", "w") as file:
        monkeypatch.chdir("/")
        for text in "ab":
            file.write(text)
            file.sync()
        assert (tmp_path / "f").read_text() == "ab"
    inode = (tmp_path / "f").stat().st_ino
    assert synced == [inode, tmp_path.stat().st_ino, inode]


def test_sync_in_a_folder_that_was_renamed_syncs_every_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sync", sync := Mock())
    (tmp_path / "old").mkdir()
    with tffs.open(tmp_path / "old/f", "w") as file:
        (tmp_path / "old").rename(tmp_path / "new")
        file.write("a")
        file.sync()
        assert ((tmp_path / "new/f").read_text(), sync.call_count) == ("a", 1)


def test_a_mapping_holds_no_descriptor(tmp_path):
    (tmp_path / "f").write_bytes(b"data")
    with limited(resource.RLIMIT_NOFILE, 256):
        views = [tffs.mmap(tmp_path / "f") for _ in range(300)]
    assert views == [b"data"] * 300


def test_mmap_is_a_real_mapping(tmp_path):
    (tmp_path / "f").write_bytes(b"before")
    view = tffs.mmap(tmp_path / "f")
    with open(tmp_path / "f", "r+b") as file:
        file.write(b"BE")
    assert (type(view.obj), view) == (mmap.mmap, b"BEfore")


@pytest.mark.parametrize("has_copy_file_range", [True, False])
def test_a_copy_stays_in_the_kernel(tmp_path, monkeypatch, has_copy_file_range):
    (tmp_path / "f").write_bytes(BIG)
    if not has_copy_file_range:
        monkeypatch.delattr(os, "copy_file_range", raising=False)
    written_by_python = spy(monkeypatch, "write")
    tffs.copy(tmp_path / "f", tmp_path / "g")
    assert (written_by_python, (tmp_path / "g").read_bytes()) == ([], BIG)


def test_a_copy_keeps_a_secret_secret_and_an_old_targets_mode_and_links(tmp_path):
    make_tree(tmp_path, {"secret": b"new", "old": b"old"})
    (tmp_path / "secret").chmod(0o600)
    (tmp_path / "old").chmod(0o640)
    (tmp_path / "link").symlink_to("old")
    tffs.copy(tmp_path / "secret", tmp_path / "fresh")
    tffs.copy(tmp_path / "secret", tmp_path / "link")
    modes = [stat.S_IMODE((tmp_path / name).stat().st_mode) for name in ("fresh", "old")]
    assert (modes, (tmp_path / "old").read_bytes()) == ([0o600, 0o640], b"new")
    assert tffs.stat(tmp_path / "link").is_link


def test_a_copy_onto_a_descriptor_reaches_its_holder(tmp_path):
    make_tree(tmp_path, tree := {"f": b"data"})
    with tempfile.TemporaryFile(dir=tmp_path) as file:
        tffs.copy(tmp_path / "f", f"/dev/fd/{file.fileno()}")
        assert (file.read(), read_tree(tmp_path)) == (b"data", tree)


def test_a_small_read_is_one_system_read(tmp_path, monkeypatch):
    (tmp_path / "f").write_bytes(b"small")
    calls = [spy(monkeypatch, name) for name in ("open", "lseek", "pread", "close", "preadv")]
    assert tffs.read_bytes(tmp_path / "f") == b"small"
    assert list(map(len, calls)) == [1, 1, 1, 1, 0]


@contextlib.contextmanager
def piped(data):
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb") as file:
            file.write(data)
        yield f"/dev/fd/{reading}"


@pytest.mark.parametrize("span", [(0, 5), (3, None), (3, 6), (-3, None), (0, -3), (-8, 5)])
def test_slices_of_files_that_do_not_know_their_size(span):
    with piped(b"0123456789") as pipe:
        assert tffs.read_bytes(pipe, *span) == b"0123456789"[slice(*span)]
    expected = Path("/proc/version").read_bytes()
    assert tffs.read_bytes("/proc/version", *span) == expected[slice(*span)]
    assert tffs.read_ranges("/proc/version", [span]) == [expected[slice(*span)]]


def test_no_range_counts_from_the_end_of_an_endless_file():
    with pytest.raises(OSError, match=r"end is unknown.*/dev/zero"):
        tffs.read_ranges("/dev/zero", [(-2, None)])


def test_a_pipe_is_not_read_at_the_wrong_offset():
    with piped(b"0123456789") as pipe, tffs.open(pipe, "rb") as file:
        assert (file.read_at(0, 2), file.read_at(2, 2)) == (b"01", b"23")
        with pytest.raises(OSError) as caught:
            file.read_at(7, 2)
    assert (caught.value.errno, caught.value.filename) == (errno.ESPIPE, pipe)


def test_files_that_do_not_know_their_size(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for read in (tffs.read_bytes, lambda path: tffs.open(path, "rb").read()):
        writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[BIG])
        writer.start()
        assert read(tmp_path / "pipe") == BIG
        writer.join()
    tffs.copy("/proc/version", tmp_path / "copy")
    expected = Path("/proc/version").read_bytes()
    assert tffs.read_bytes("/proc/version") == (tmp_path / "copy").read_bytes() == expected


@pytest.mark.parametrize(("mode", "left"), [("xb", {}), ("ab", {"f": b"old"})])
def test_discard_takes_back_what_was_written(tmp_path, mode, left):
    make_tree(tmp_path, left)
    file = tffs.open(tmp_path / "f", mode)
    file.write(BIG)
    file.discard()
    assert read_tree(tmp_path) == left


@pytest.mark.parametrize("rival_is_first", [True, False])
def test_discard_spares_a_rivals_bytes(tmp_path, rival_is_first):
    with tffs.open(tmp_path / "f", "ab") as ours, open(tmp_path / "f", "ab", 0) as rival:
        ours.write(BIG)
        for step in [lambda: rival.write(b"theirs"), ours.discard][:: 1 if rival_is_first else -1]:
            step()
    assert (tmp_path / "f").read_bytes().endswith(b"theirs")


def test_a_device_that_cannot_sync_stays_usable():
    with tffs.open(os.devnull, "w") as file:
        with pytest.raises(OSError, match="cannot be synced") as caught:
            file.sync()
        file.write("more")
    assert caught.value.code is Code.UNIMPLEMENTED


def test_no_space():
    with pytest.raises(OSError, match="/dev/full") as caught, tffs.open("/dev/full", "w") as file:
        file.write("buffered until the end")
    assert (caught.value.errno, caught.value.code) == (errno.ENOSPC, Code.RESOURCE_EXHAUSTED)


@pytest.fixture
def elsewhere(tmp_path):
    """A folder on another device."""
    is_apart = os.path.isdir("/dev/shm") and os.stat("/dev/shm").st_dev != tmp_path.stat().st_dev
    need(is_apart, "a second device at /dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@contextlib.contextmanager
def limited(kind, limit):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (limit, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


@pytest.mark.parametrize("work", [tffs.copy, tffs.rename])
def test_running_out_of_room_halfway_leaves_source_and_target(work, tmp_path, elsewhere):
    make_tree(tmp_path, {"f": BIG})
    make_tree(elsewhere, {"g": b"old"})
    with pytest.raises(OSError) as caught, limited(resource.RLIMIT_FSIZE, len(BIG) // 2):
        work(tmp_path / "f", elsewhere / "g")
    assert caught.value.code is Code.RESOURCE_EXHAUSTED
    assert (read_tree(tmp_path), read_tree(elsewhere)) == ({"f": BIG}, {"g": b"old"})


def test_ctrl_c_while_a_copy_makes_its_temporary_file_leaves_none(tmp_path, monkeypatch):
    make_tree(tmp_path, tree := {"f": b"new", "g": b"old"})
    monkeypatch.setattr(os, "fchmod", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        tffs.copy(tmp_path / "f", tmp_path / "g")
    assert read_tree(tmp_path) == tree


def test_a_temporary_name_that_is_taken_is_left_alone(tmp_path, monkeypatch):
    make_tree(tmp_path, tree := {"f": b"new", "taken": b"theirs"})
    monkeypatch.setattr("tffs.uris.temporary_sibling", lambda _: f"{tmp_path}/taken")
    with pytest.raises(FileExistsError):
        tffs.copy(tmp_path / "f", tmp_path / "g")
    assert read_tree(tmp_path) == tree


def test_a_move_across_devices_keeps_links_modes_and_times(tmp_path, elsewhere):
    make_tree(tmp_path / "d", tree := {"sub/f": BIG, "empty": None})
    (tmp_path / "d/link").symlink_to("nothing")
    (tmp_path / "d/sub/f").chmod(0o751)
    os.utime(tmp_path / "d/sub", (5, 5))
    tffs.rename(tmp_path / "d", elsewhere / "d")
    assert (os.listdir(tmp_path), read_tree(elsewhere / "d")) == ([], tree)
    assert os.readlink(elsewhere / "d/link") == "nothing"
    assert stat.S_IMODE((elsewhere / "d/sub/f").stat().st_mode) == 0o751
    assert (elsewhere / "d/sub").stat().st_mtime == 5


@pytest.mark.parametrize(("source", "written"), [("d", "d/f"), ("d", "d/new"), ("d/f", "d/f")])
def test_a_source_that_is_written_to_stays_on_its_device(
    tmp_path, elsewhere, monkeypatch, source, written
):
    def copy_beside_a_writer(*arguments, copy=shutil.copy2, **options):
        copy(*arguments, **options)
        (tmp_path / written).write_bytes(b"newer")

    make_tree(tmp_path, tree := {"d/f": b"old"})
    monkeypatch.setattr(shutil, "copy2", copy_beside_a_writer)
    with pytest.raises(OSError) as caught:
        tffs.rename(tmp_path / source, elsewhere / "new")
    assert caught.value.code is Code.ABORTED
    assert (read_tree(tmp_path), read_tree(elsewhere)) == (tree | {written: b"newer"}, {})


def test_a_special_file_is_not_moved_across_devices(tmp_path, elsewhere):
    (tmp_path / "d").mkdir()
    try:
        os.mknod(node := tmp_path / "d/node", stat.S_IFCHR | 0o600, os.stat(os.devnull).st_rdev)
    except PermissionError:
        os.mkfifo(node)
    with pytest.raises(OSError, match="pipe, socket or device") as caught:
        tffs.rename(tmp_path / "d", elsewhere / "d")
    assert (caught.value.filename, node.exists(), os.listdir(elsewhere)) == (str(node), True, [])


def test_a_failed_move_across_devices_names_its_own_ends(tmp_path, elsewhere):
    make_tree(tmp_path, {"f": b"f"})
    make_tree(elsewhere, {"d": None})
    with pytest.raises(IsADirectoryError) as caught:
        tffs.rename(tmp_path / "f", elsewhere / "d")
    assert (caught.value.filename, caught.value.filename2) == (f"{tmp_path}/f", f"{elsewhere}/d")


def test_a_file_is_not_moved_onto_itself_through_a_second_mount(tmp_path, monkeypatch):
    def replace_within_a_mount(source, target, replace=os.replace):
        if os.path.dirname(source) != os.path.dirname(target):
            raise OSError(errno.EXDEV, "two mounts")
        replace(source, target)

    make_tree(tmp_path, tree := {"a/f": b"only copy"})
    (tmp_path / "mount").symlink_to("a")  # To mount it would take root.
    monkeypatch.setattr(os, "replace", replace_within_a_mount)
    with pytest.raises(OSError, match="another mount"):
        tffs.filesystem().table.rename_file(f"{tmp_path}/a/f", f"{tmp_path}/mount/f")
    assert read_tree(tmp_path) == tree


@pytest.fixture
def open_folder():
    """Unlike pytest's folders, anyone can reach this one."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


@pytest.mark.parametrize("scheme", ["", "prim://"])
def test_no_permission_is_never_absence(scheme, open_folder):
    top = f"{scheme}{open_folder}"
    assert tffs.exists(top)  # Whatever must be imported is, while we may still read it.
    with unprivileged():
        make_tree(open_folder, {"d/locked/f": b"f", "d/free": b""})
        (open_folder / "d/locked").chmod(0)
        for call in (
            lambda: tffs.exists(f"{top}/d/locked/f"),
            lambda: tffs.read_bytes(f"{top}/d/locked/f"),
            lambda: tffs.write_bytes(f"{top}/d/locked/g", b""),
            lambda: tffs.glob(f"{top}/d/*/*"),
            lambda: list(tffs.walk(top)),
            lambda: tffs.copy(f"{top}/d", f"{top}/copy"),
            lambda: tffs.rmtree(f"{top}/d"),
        ):
            with pytest.raises(PermissionError, match="locked") as caught:
                call()
        (open_folder / "d/locked").chmod(0o700)
    assert undeleted(caught.value) == (0, 2)
    assert read_tree(open_folder) == {"d/locked/f": b"f"}


def test_a_copy_keeps_the_group_of_a_file_that_it_may_not_give_away(tmp_path, monkeypatch):
    def fchown_as_a_member(descriptor, owner, group):
        if owner != -1:
            raise PermissionError
        groups.append(group)

    make_tree(tmp_path, {"f": b"new", "shared": b"old"})
    groups, group = [], (tmp_path / "shared").stat().st_gid
    monkeypatch.setattr(os, "fchown", fchown_as_a_member)
    tffs.copy(tmp_path / "f", tmp_path / "shared")
    assert groups == [group]


def test_a_copy_does_not_replace_a_read_only_file(open_folder):
    copy = tffs.copy
    with unprivileged():
        make_tree(open_folder, tree := {"f": b"new", "protected": b"old"})
        (open_folder / "protected").chmod(0o444)
        with pytest.raises(PermissionError, match="protected"):
            copy(open_folder / "f", open_folder / "protected")
    assert read_tree(open_folder) == tree


@pytest.mark.parametrize("spare", [0, 1, 2])
def test_too_many_open_files(tmp_path, spare):
    make_tree(tmp_path, tree := {"d/a/b/f": b"f", "old": b"old"})
    calls = [
        lambda: tffs.copy(tmp_path / "d/a/b/f", tmp_path / "old"),
        lambda: tffs.glob(f"{tmp_path}/**/f", recursive=True) or pytest.fail("found nothing"),
        lambda: tffs.rmtree(tmp_path / "d"),
    ]
    assert tffs.exists(tmp_path)
    taken, codes, before = [], set(), len(os.listdir("/dev/fd"))
    with limited(resource.RLIMIT_NOFILE, 256):
        with contextlib.suppress(OSError):
            while True:
                taken.append(os.dup(2))
        for _ in range(spare):
            os.close(taken.pop())
        for call in calls:
            try:
                call()
            except OSError as error:
                codes.add(error.code)
    for descriptor in taken:
        os.close(descriptor)
    assert len(os.listdir("/dev/fd")) <= before
    assert codes == ({Code.RESOURCE_EXHAUSTED} if spare < 2 else set())
    assert read_tree(tmp_path) == (tree if spare < 2 else {"old": b"f"})


def test_names_that_are_not_utf8(disk, tmp_path):
    tffs.write_bytes(os.fsencode(disk) + b"/\xff\xfe", b"odd")
    [name] = tffs.listdir(disk)
    tffs.rename(*tffs.glob(f"{disk}/??"), f"{disk}/{name}2")
    assert os.listdir(os.fsencode(tmp_path)) == [b"\xff\xfe2"]


def test_symlink_loops(tmp_path):
    (tmp_path / "me").symlink_to("me")
    (tmp_path / "up").symlink_to(".")
    assert list(tffs.walk(tmp_path)) == [(str(tmp_path), ["up"], ["me"])]
    assert len(tffs.glob(f"{tmp_path}/**", recursive=True)) == 2
    for call in (tffs.read_bytes, tffs.stat, lambda path: tffs.copy(__file__, path)):
        with pytest.raises(OSError) as caught:
            call(tmp_path / "me")
        assert caught.value.errno == errno.ELOOP


@pytest.mark.parametrize(("mode", "start"), [("wb", b""), ("ab", b"old")])
def test_what_was_synced_survives_kill_9(tmp_path, mode, start):
    (tmp_path / "f").write_bytes(b"old")
    code = """
        file = tffs.open(*sys.argv[1:])
        file.write(b"synced"), file.sync(), print(flush=True)
        for _ in range(10**6):
            file.write(b"x" * 10)
        input()
    """
    process = start_python(code, tmp_path / "f", mode)
    process.stdout.readline()
    process.kill()
    finish(process, -signal.SIGKILL)
    assert (tmp_path / "f").read_bytes().rstrip(b"x") == start + b"synced"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("scheme", ["", "renaming://"])
@pytest.mark.parametrize("name", ["d", "d/f"])
def test_kill_9_at_every_step_of_a_move_loses_nothing(scheme, name, tmp_path, elsewhere):
    """The process is killed at its Nth use of the disk, for every N."""

    def move_until(steps, source, target):
        def count(event, arguments):
            if event in ("open", "os.rename", "os.remove", "os.rmdir") and not next(steps):
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count)
        tffs.rename(source, target)

    for number in range(100):
        old, new = tmp_path / str(number), elsewhere / str(number)
        make_tree(old, tree := {"d/f": BIG, "d/s/g": b"g"})
        make_tree(new, {"d": None})
        if (child := os.fork()) == 0:
            try:
                move_until(iter(range(number, -1, -1)), old / name, f"{scheme}{new}/{name}")
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        for path, content in tree.items():
            assert {side.get(path) for side in map(read_tree, (old, new))} - {None} == {content}
        if not status:
            break
    assert number > 2
    assert not (old / name).exists()


def test_8_processes_append_to_one_file(tmp_path):
    code = """
        for batch in range(20):
            with tffs.open(sys.argv[1], "a") as file:
                for line in range(50):
                    file.write(f"{sys.argv[2]} {batch} {line} {'x' * 2000}\\n")
    """
    run_together(code, 8, tmp_path / "log")
    lines = (tmp_path / "log").read_text().splitlines()
    for number in range(8):
        expected = [f"{number} {b} {line} {'x' * 2000}" for b in range(20) for line in range(50)]
        assert [line for line in lines if line[0] == str(number)] == expected
    assert len(lines) == 8000
