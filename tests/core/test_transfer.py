"""Copy and move never destroy their source."""

import contextlib
import os
import threading
import tracemalloc

import pytest
from core.helpers import make_tree, read_tree
from core.plugins import Primitives, Watched

import tffs
from tffs import table, transfer
from tffs.defaults import streaming
from tffs.defaults.places import Place
from tffs.defaults.streaming import Job
from tffs.errors import Code
from tffs.ops import DIRECTORY, FILE, Reader, Writer

BIG = bytes(range(256)) * 1000
TREE = {"a/f": BIG, "a/b/g": b"g", "a/empty": None, "ab": b"sibling"}
SCHEMES = ["", "prim://", "renaming://"]


@pytest.mark.parametrize("there", [*SCHEMES, "memory://"])
def test_a_tree_goes_there_and_back(disk, there, tmp_path):
    make_tree(tmp_path, TREE)
    tffs.makedirs(f"{there}{tmp_path}")
    told = []
    tffs.copy(f"{disk}/a", f"{there}{tmp_path}/copy", progress=told.append)
    tffs.rmtree(f"{disk}/a")
    tffs.rename(f"{there}{tmp_path}/copy", f"{disk}/a")
    assert read_tree(tmp_path) == TREE
    assert sum(told) == len(BIG) + 1
    assert not tffs.exists(f"{there}{tmp_path}/copy")


def test_a_file_replaces_a_longer_one_or_goes_into_a_directory(disk, tmp_path):
    make_tree(tmp_path, TREE)
    tffs.copy(f"{disk}/ab", f"{disk}/a/f")
    tffs.rename(f"{disk}/ab", f"{disk}/a/empty/")
    assert read_tree(tmp_path) == {"a/f": b"sibling", "a/b/g": b"g", "a/empty/ab": b"sibling"}


@pytest.mark.parametrize("work", [tffs.copy, tffs.rename])
@pytest.mark.parametrize("other", SCHEMES)
@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("a/f", "a/f"),
        ("a/f", "a/b/../f"),
        ("a/f", "to-a/f"),
        ("to-f", "a/f"),
        ("a", "a"),
        ("a", "to-a"),
        ("a", "a/b/new"),
        ("a", "to-a/new"),
        ("to-a", "a"),
        ("a/empty", "to-a/empty"),
    ],
)
def test_onto_or_into_itself_by_any_name(disk, other, work, source, target, tmp_path):
    if work == tffs.rename and source == "to-f" and disk.startswith("renaming"):
        disk = f"prim://{tmp_path}"  # What a plugin's own rename does with a link is its affair.
    make_tree(tmp_path, TREE)
    (tmp_path / "to-a").symlink_to("a")
    (tmp_path / "to-f").symlink_to("a/f")
    with contextlib.suppress(OSError):
        work(f"{disk}/{source}", f"{other}{tmp_path}/{target}")
    assert read_tree(tmp_path).items() >= TREE.items()


@pytest.mark.parametrize("other", SCHEMES)
def test_a_file_moved_onto_a_link_to_it_survives(disk, other, tmp_path):
    make_tree(tmp_path, {"f": BIG})
    (tmp_path / "link").symlink_to("f")
    with contextlib.suppress(OSError):
        tffs.rename(f"{disk}/f", f"{other}{tmp_path}/link")
    assert (tmp_path / "link").read_bytes() == BIG
    assert set(os.listdir(tmp_path)) <= {"f", "link"}


@pytest.mark.parametrize("work", [tffs.copy, tffs.rename])
@pytest.mark.parametrize("other", SCHEMES)
def test_a_source_that_ends_in_a_slash_must_be_a_directory(disk, other, work, tmp_path):
    make_tree(tmp_path, {"d/f": b"f"})
    with pytest.raises(NotADirectoryError):
        work(f"{disk}/d/f/", f"{other}{tmp_path}/new")
    work(f"{disk}/d/", f"{other}{tmp_path}/new/")
    assert read_tree(tmp_path / "new") == {"f": b"f"}


def test_an_error_names_the_end_at_which_it_arose(watched, tmp_path):
    make_tree(tmp_path, {"f": b"f"})
    watched.fail_at = 3
    with pytest.raises(OSError, match="injected") as caught:
        tffs.copy(tmp_path / "f", target := f"watched://{tmp_path}/g")
    assert caught.value.filename == target


def test_a_file_is_moved_onto_its_twin(prim, tmp_path):
    make_tree(tmp_path, {"one": b"1", "two": b"2"})
    tffs.rename(f"{prim}/one", f"{prim}/two")
    assert read_tree(tmp_path) == {"two": b"1"}


@pytest.mark.parametrize("work", [tffs.copy, tffs.rename])
def test_into_itself_is_refused_before_anything_is_made(disk, work, tmp_path):
    make_tree(tmp_path, TREE)
    with pytest.raises(OSError, match="into itself") as caught:
        work(f"{disk}/a", f"{disk}/a/b/new")
    assert caught.value.code is Code.FAILED_PRECONDITION
    assert read_tree(tmp_path) == TREE


def test_a_copy_upwards_may_not_land_in_its_source(disk, tmp_path):
    make_tree(tmp_path, tree := {"a/b/f": b"outer", "a/b/b/f": b"inner", "a/c/f": b"c"})
    with pytest.raises(OSError, match="into itself"):
        tffs.copy(f"{disk}/a/b", f"{disk}/a")
    tffs.copy(f"{disk}/a/c", f"{disk}/a")
    assert read_tree(tmp_path) == {**tree, "a/f": b"c"}


def test_a_directory_by_a_links_name(disk, tmp_path):
    make_tree(tmp_path, {"real/f": b"f"})
    (tmp_path / "link").symlink_to("real")
    tffs.copy(f"{disk}/link", f"{disk}/copy")
    tffs.rename(f"{disk}/link", f"{disk}/moved")
    assert sorted(os.listdir(tmp_path)) == ["copy", "moved", "real"]
    assert {(tmp_path / name / "f").read_bytes() for name in os.listdir(tmp_path)} == {b"f"}
    assert not (tmp_path / "copy").is_symlink()


@pytest.mark.parametrize("other", SCHEMES)
def test_a_move_to_another_scheme_deletes_nothing_through_a_link(other, tmp_path):
    make_tree(tmp_path, {"d/f": b"f", "outside/sub/g": b"g"})
    (tmp_path / "d/link").symlink_to("../outside")
    tffs.makedirs(f"memory://{tmp_path}")
    tffs.rename(f"{other}{tmp_path}/d", f"memory://{tmp_path}/d")
    assert tffs.read_bytes(f"memory://{tmp_path}/d/link/sub/g") == b"g"
    assert (os.listdir(tmp_path), read_tree(tmp_path)) == (["outside"], {"outside/sub/g": b"g"})


@pytest.mark.parametrize("leads_to", ["../source/b", "b"])
def test_a_link_in_the_target_cannot_turn_a_copy_on_another_file(tmp_path, leads_to):
    make_tree(tmp_path, tree := {"source/a/f": b"a", "source/b/f": b"b", "target/b/f": b"old"})
    (tmp_path / "target/a").symlink_to(leads_to)
    with pytest.raises(OSError, match=r"through a symbolic link.*target/[ab]/f"):
        tffs.copy(tmp_path / "source", tmp_path / "target")
    assert read_tree(tmp_path) == tree


@pytest.mark.parametrize("targets", [[".", "."], ["nothing"]])
def test_a_tree_with_a_bad_link_is_not_moved(disk, tmp_path, targets):
    make_tree(tmp_path, {"a/f": b"f"})
    for number, target in enumerate(targets):
        (tmp_path / "a" / str(number)).symlink_to(target)
    with pytest.raises(OSError, match=r"/a/\d"):
        tffs.rename(f"{disk}/a", f"memory://{tmp_path.name}")
    assert len(os.listdir(tmp_path / "a")) == len(targets) + 1


def test_a_pipe_in_a_tree_is_named_and_not_waited_for(tmp_path):
    make_tree(tmp_path, {"a": None})
    os.mkfifo(tmp_path / "a/pipe")
    with pytest.raises(OSError, match=r"cannot be copied.*a/pipe"):
        tffs.copy(tmp_path / "a", tmp_path / "b")


def test_a_directory_is_not_moved_onto_a_full_one_or_a_file(disk, tmp_path):
    make_tree(tmp_path, tree := {**TREE, "full/x": b""})
    for target in ("full", "ab"):
        with pytest.raises(OSError) as caught:
            tffs.rename(f"{disk}/a", f"{disk}/{target}")
        assert caught.value.code is Code.FAILED_PRECONDITION
    assert read_tree(tmp_path) == tree


@pytest.mark.parametrize("source", ["a", "a/f"])
def test_a_source_that_is_written_to_meanwhile_is_kept(source, tmp_path):
    make_tree(tmp_path, {"a/f": b"old"})
    with pytest.raises(OSError) as caught:
        tffs.rename(
            tmp_path / source,
            f"prim://{tmp_path}/moved",
            progress=lambda _: (tmp_path / "a/f").write_bytes(b"newer"),
        )
    assert caught.value.code is Code.ABORTED
    assert (tmp_path / "a/f").read_bytes() == b"newer"


@pytest.mark.parametrize("old", [{}, {"target": b"old"}])
def test_a_source_that_fails_halfway_leaves_the_target(disk, watched, tmp_path, old):
    make_tree(tmp_path, before := {"source": BIG, **old})
    watched.fail_at = 4
    with pytest.raises(OSError, match="injected"):
        tffs.copy(f"watched://{tmp_path}/source", f"{disk}/target")
    assert watched.calls[3][0] == watched.calls[2][0] == "read"
    assert read_tree(tmp_path) == before


@pytest.mark.parametrize("name", ["../escaped", "/etc/x", "a//b", "."])
def test_a_remote_name_cannot_steer_a_download(name, tmp_path):
    plugin = Primitives()
    plugin.scan = lambda uri, **options: iter([(name, FILE)])
    plugin.stat = lambda uri: DIRECTORY
    tffs.register("hostile", lambda: plugin)
    with pytest.raises(OSError, match="has a part that"):
        tffs.copy(f"hostile://{tmp_path}", tmp_path / "target")
    assert read_tree(tmp_path) == {}


def test_a_copy_never_makes_a_bucket(tmp_path):
    plugin = Watched(Primitives())
    target = Place(table.build(plugin, traits=["implicit_parents"]), "store://bucket")
    assert streaming.prepare_tree(Place(*tffs.filesystem().locate(tmp_path)), target, {}) == []
    assert plugin.calls == []


def test_move_many(ops, tmp_path):
    make_tree(tmp_path, {"a": b"a", "b": b"b"})
    local = tffs.filesystem().table
    transfer.move_many(
        Job(Place(local, f"{tmp_path}/{name}"), Place(there, f"{tmp_path}/{name}2"))
        for name, there in {"a": local, "b": ops}.items()
    )
    assert read_tree(tmp_path) == {"a2": b"a", "b2": b"b"}


class Hoarding(Reader, Writer):
    """A store of 12 MiB files, whose writers keep every byte until they close."""

    SIZE = 12 << 20
    traits, concurrency = frozenset({"publish_on_close"}), 64

    def new_random_access_file(self, uri):
        return Hoarding()

    def new_writable_file(self, uri):
        writer = Hoarding()
        writer.parts = []
        return writer

    def size(self):
        return self.SIZE

    def read(self, offset, buffer):
        threading.Event().wait(0.002)  # As a network does, it lets the other jobs start.
        return min(len(buffer), self.SIZE - offset)

    def append(self, data):
        self.parts.append(bytes(len(data)))


@pytest.mark.parametrize("size", [Hoarding.SIZE, None])
def test_64_copies_at_once_take_bounded_memory(size):
    source, target, told = table.build(Hoarding()), table.build(Hoarding()), []
    jobs = [Job(Place(source, f"a://{n}"), Place(target, f"b://{n}"), size) for n in range(64)]
    tracemalloc.start()
    try:
        streaming.copy_many(jobs, told.append)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sum(told) == 64 * Hoarding.SIZE
    assert 2 * Hoarding.SIZE < peak < 200 << 20


@pytest.mark.parametrize("work", [tffs.copy, tffs.rename])
def test_a_file_onto_a_directory_blames_the_directory(work, tmp_path):
    make_tree(tmp_path, TREE)
    with pytest.raises(IsADirectoryError, match="a/b'"):
        work(tmp_path / "ab", tmp_path / "a/b")
    assert read_tree(tmp_path) == TREE
