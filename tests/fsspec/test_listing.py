import datetime
import os
import re

import fsspec
import pytest
from fsspec.implementations.local import LocalFileSystem
from fsspec.spec import AbstractFileSystem
from hypothesis import given, settings
from hypothesis import strategies as st

FILES = ["a.txt", "b.csv", ".hidden", "a/b", "a/a.txt", "a/a/a/b.csv", "ab/a/b", "b/x\\y"]
PARTS = ["*", "**", "a", "b", "a*", "?", "*.txt", "[ab]", "[!a]*", "x\\*", "missing"]


@pytest.fixture
def tree(fs, root):
    fs.pipe({f"{root}/{name}": name.encode() for name in FILES})
    return root


@pytest.fixture(scope="module")
def local_tree(tmp_path_factory):
    top = tmp_path_factory.mktemp("tree")
    LocalFileSystem(auto_mkdir=True).pipe({f"{top}/{name}": b"12" for name in FILES})
    (top / "a" / "empty").mkdir()
    return top


def outcome(call, *args, **kwargs):
    try:
        return call(*args, **kwargs)
    except FileNotFoundError:
        return "missing"


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(PARTS), min_size=1, max_size=4),
    st.sampled_from([None, 1, 2]),
    st.booleans(),
)
def test_patterns_mean_what_they_mean_to_fsspec(local_tree, parts, maxdepth, flag):
    ours, theirs = fsspec.filesystem("tffs+file"), LocalFileSystem()
    pattern = "/".join([str(local_tree), *parts])
    if not re.search(r"/(a\.txt|a/b)/", pattern):  # fsspec lists a file as if it were a folder.
        for call, kwargs in [
            ("glob", {"withdirs": flag}),
            ("expand_path", {"recursive": flag}),
            ("expand_path", {"recursive": flag, "withdirs": False}),
        ]:
            if call == "glob" and not re.search(r"[*?\[]", pattern):
                kwargs = {}
            expected = outcome(getattr(theirs, call), pattern, maxdepth=maxdepth, **kwargs)
            assert outcome(getattr(ours, call), pattern, maxdepth=maxdepth, **kwargs) == expected


@pytest.mark.parametrize("maxdepth", [None, 1, 2])
def test_find_du_and_walk_agree_with_fsspecs_generic_ones(fs, tree, maxdepth):
    for withdirs in False, True:
        expected = AbstractFileSystem.find(fs, tree, maxdepth, withdirs)
        assert fs.find(tree, maxdepth, withdirs) == expected
        assert list(fs.find(tree, maxdepth, withdirs, detail=True)) == expected
    sizes = {name: len(name) - len(tree) - 1 for name in fs.find(tree, maxdepth)}
    assert fs.du(tree, total=False, maxdepth=maxdepth) == sizes
    assert fs.du(tree, maxdepth=maxdepth) == sum(sizes.values())
    for topdown in True, False:
        expected = list(AbstractFileSystem.walk(fs, tree, maxdepth, topdown))
        assert list(fs.walk(tree, maxdepth, topdown)) == expected


def test_glob(fs, tree):
    assert fs.glob(f"{tree}/**/*.csv") == [f"{tree}/a/a/a/b.csv", f"{tree}/b.csv"]
    assert fs.glob(f"{tree}/a*/") == [f"{tree}/a", f"{tree}/ab"]
    assert fs.glob(f"{tree}/ab/**") == [f"{tree}/ab", f"{tree}/ab/a", f"{tree}/ab/a/b"]
    assert fs.glob(f"{tree}/*.txt", detail=True)[f"{tree}/a.txt"]["size"] == 5
    assert fs.glob(f"{tree}/missing/*") == []


def test_a_file_lists_itself_and_a_missing_path_is_told_apart(fs, tree):
    assert fs.ls(f"{tree}/a.txt") == fs.find(f"{tree}/a.txt") == [f"{tree}/a.txt"]
    assert fs.find(f"{tree}/missing") == list(fs.walk(f"{tree}/missing")) == []
    for call in fs.ls, fs.info, fs.cat, fs.rm_file, fs.open:
        with pytest.raises(FileNotFoundError, match="missing"):
            call(f"{tree}/missing")


def test_find_takes_a_prefix(fs, tree):
    assert fs.find(tree, prefix="ab") == [f"{tree}/ab/a/b"]
    assert fs.find(tree, prefix="a/a.") == [f"{tree}/a/a.txt"]


def test_walk_can_be_pruned(fs, tree):
    seen = []
    for directory, below, _ in fs.walk(tree):
        seen.append(directory)
        below[:] = [name for name in below if name != "a"]
    assert seen == [tree, f"{tree}/ab", f"{tree}/b"]


def test_info_and_the_keys_made_from_it(fs, root):
    fs.pipe(path := f"{root}/file", b"one")
    info, key = fs.info(fs.unstrip_protocol(path) + "/"), fs.ukey(path)
    assert (info["name"], info["size"], info["type"]) == (path, 3, "file")
    assert fs.info(root)["type"] == "directory"
    for time in fs.modified(path), fs.created(path):
        assert abs(datetime.datetime.now(datetime.UTC) - time) < datetime.timedelta(hours=1)
    assert (fs.ukey(path), fs.checksum(path)) == (key, fs.checksum(path))
    fs.pipe(path, b"other")
    assert fs.ukey(path) != key
    assert fs.sizes([path, path]) == [5, 5]


def test_directories(fs, root):
    fs.mkdir(f"{root}/a/b")
    assert fs.isdir(f"{root}/a/b") and not fs.isfile(f"{root}/a/b")
    assert fs.ls(f"{root}/a/b") == []
    fs.touch(f"{root}/a/b/file")
    with pytest.raises(OSError, match="not empty"):
        fs.rmdir(f"{root}/a/b")
    fs.rm_file(f"{root}/a/b/file")
    fs.rmdir(f"{root}/a/b")
    assert not fs.exists(f"{root}/a/b")


def test_rm(fs, tree):
    fs.rm(f"{tree}/a*")
    assert fs.isdir(f"{tree}/ab") and not fs.exists(f"{tree}/a.txt")
    fs.rm(f"{tree}/a", recursive=True, maxdepth=1)
    assert fs.find(f"{tree}/a") == [f"{tree}/a/a/a/b.csv"]
    fs.rm([f"{tree}/a", f"{tree}/a/a", f"{tree}/b.csv", f"{tree}/missing"], recursive=True)
    fs.rm(f"{tree}/*/", recursive=True)
    fs.rm([])
    assert fs.find(tree) == [f"{tree}/.hidden"]
    for nothing in f"{tree}/z*", [f"{tree}/missing"]:
        with pytest.raises(FileNotFoundError):
            fs.rm(nothing, recursive=True)


@pytest.mark.parametrize("scheme", ["file", "memory"])
def test_an_empty_name_deletes_nothing(fs, root, monkeypatch):
    fs.pipe(f"{root}/file", b"kept")
    monkeypatch.chdir(root)
    with pytest.raises(OSError, match="refusing"):
        fs.rm("", recursive=True)
    assert fs.cat(f"{root}/file") == b"kept"


@pytest.mark.parametrize("scheme", ["file", "example"])
@pytest.mark.parametrize(
    ("name", "maxdepth"), [("link", None), ("link", 3), ("*", None), ("*", 3), ("", 3)]
)
def test_rm_never_follows_a_link(fs, root, tmp_path, name, maxdepth):
    fs.pipe(kept := f"{tmp_path}/outside/file", b"kept")
    os.symlink(tmp_path / "outside", f"{root}/link")
    fs.rm(f"{root}/{name}", recursive=True, maxdepth=maxdepth)
    assert fs.cat(kept) == b"kept"
    assert not os.path.lexists(f"{root}/link")


@pytest.mark.parametrize("scheme", ["file"])
class TestOnDisk:
    def test_info_has_the_fields_of_fsspecs_local_backend(self, fs, tree):
        theirs = LocalFileSystem().info(f"{tree}/a.txt")
        assert fs.info(f"{tree}/a.txt") == pytest.approx(theirs, abs=1e-5)

    def test_paths_as_people_write_them(self, fs, tree, tmp_path, monkeypatch):
        monkeypatch.chdir(tree)
        monkeypatch.setenv("HOME", tree)
        for path in "a.txt", "./a.txt", "~/a.txt", tmp_path / "root/a.txt", f"file://{tree}/a.txt":
            assert fs.info(path)["name"] == f"{tree}/a.txt"
        assert fs.glob("*.txt") == [f"{tree}/a.txt"]

    def test_walk_ends_though_a_link_loops(self, fs, root):
        os.symlink(root, f"{root}/loop")
        assert list(fs.walk(root)) == [(root, ["loop"], [])]

    def test_parents_can_be_required(self, root):
        strict = fsspec.filesystem("tffs+file", auto_mkdir=False)
        with pytest.raises(FileNotFoundError):
            strict.pipe(f"{root}/missing/file", b"")
        with pytest.raises(FileNotFoundError):
            strict.mkdir(f"{root}/missing/below", create_parents=False)
        with pytest.raises(FileExistsError):
            strict.makedirs(root)


@pytest.mark.parametrize("scheme", ["file", "example"])
def test_rm_of_a_missing_file_on_disk_raises(fs, root):
    with pytest.raises(FileNotFoundError, match="missing"):
        fs.rm(f"{root}/missing")
