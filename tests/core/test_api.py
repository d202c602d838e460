"""The public calls, on the local disk, in memory and on a plugin with only primitives."""

import array
import ast
import errno
import inspect
import io
import os
import pickle
import sys
from pathlib import Path

import pytest
from core.helpers import make_tree, run_python
from core.plugins import Primitives

import tffs
from tffs import errors, uris
from tffs.errors import Code

ODD_NAMES = [" a ", "a b", "a%20b", "#a", "a?b", "[a]", "*", "~", "a\\b", "a\nb", "é😀", "-", "s3:"]


def test_import_brings_little():
    code = """
        import sys
        before = set(sys.modules)
        import tffs
        print(*(name for name in set(sys.modules) - before))
        tffs.write_bytes("memory://f", b""), tffs.exists("."), tffs.open("memory://f").read()
        print(*(name for name in set(sys.modules) - before))
    """
    at_import, in_use = (set(line.split()) for line in run_python(code, prelude="").splitlines())
    assert not at_import & {"tffs.api", "tffs.defaults", "tffs.ops"}
    assert {name.partition(".")[0] for name in in_use} - sys.stdlib_module_names == {"tffs"}


def test_every_public_function_has_a_signature_at_run_time():
    functions = list(filter(inspect.isroutine, (getattr(tffs, name) for name in tffs.__all__)))
    assert tffs.register in functions
    assert all("return" in inspect.get_annotations(function) for function in functions)


def test_the_stub_has_every_public_name():
    stub = ast.parse(Path(tffs.__file__).with_suffix(".pyi").read_text())
    names = {getattr(node, "id", None) or getattr(node, "name", None) for node in ast.walk(stub)}
    assert set(tffs.__all__) <= names & set(dir(tffs))
    assert all(callable(getattr(tffs, name)) for name in tffs.__all__)


def test_files_and_directories(root):
    tffs.mkdir(f"{root}/d")
    tffs.write_bytes(f"{root}/d/f", b"hello")
    assert (tffs.exists(f"{root}/d/f"), tffs.isdir(f"{root}/d/f")) == (True, False)
    assert (tffs.exists(f"{root}/d/f/x"), tffs.isdir(f"{root}/d/")) == (False, True)
    assert tffs.stat(f"{root}/d/f").size == 5
    assert [entry[:3] for entry in tffs.scandir(f"{root}/d")] == [("f", f"{root}/d/f", 5)]
    assert list(tffs.walk(root)) == [(root, ["d"], []), (f"{root}/d", [], ["f"])]
    view = tffs.mmap(f"{root}/d/f")
    tffs.remove(f"{root}/d/f")
    tffs.rmdir(f"{root}/d")
    assert (view, view.readonly, tffs.listdir(root)) == (b"hello", True, [])


def test_many_files_at_once(root, tmp_path):
    contents = {f"{root}/{n}": bytes(n) for n in (3, 0, 2)} | {tmp_path / "other": b"disk"}
    tffs.write_many(contents)
    assert tffs.read_many(iter(contents)) == list(contents.values())
    assert (tffs.write_many({}), tffs.read_many([])) == (None, [])
    with pytest.raises(FileNotFoundError, match="missing"):
        tffs.read_many([*contents, f"{root}/missing"])
    with pytest.raises(TypeError, match="list of paths"):
        tffs.read_many(f"{root}/3")


def test_walk_can_be_pruned(root):
    tffs.makedirs(f"{root}/skip/below")
    walk = tffs.walk(root)
    next(walk)[1].clear()
    assert list(walk) == []


@pytest.mark.parametrize(
    ("call", "name", "number"),
    [
        (tffs.read_bytes, "none", errno.ENOENT),
        (tffs.read_bytes, "d", errno.EISDIR),
        (tffs.open, "d", errno.EISDIR),
        (tffs.open, "d/f/x", errno.ENOTDIR),
        (lambda uri: tffs.open(uri, "x"), "d/f", errno.EEXIST),
        (lambda uri: tffs.open(uri, "w"), "none/f", errno.ENOENT),
        (lambda uri: tffs.open(uri, "w"), "new/", errno.EISDIR),
        (lambda uri: tffs.stat(uri=uri), "none", errno.ENOENT),
        (tffs.mmap, "d/f", errno.EINVAL),
        (tffs.listdir, "d/f", errno.ENOTDIR),
        (lambda uri: list(tffs.scandir(uri)), "none", errno.ENOENT),
        (lambda uri: list(tffs.walk(uri)), "none", errno.ENOENT),
        (tffs.mkdir, "d", errno.EEXIST),
        (lambda uri: tffs.makedirs(uri, exist_ok=False), "d", errno.EEXIST),
        (tffs.remove, "d", errno.EISDIR),
        (tffs.rmdir, "d", errno.ENOTEMPTY),
        (tffs.rmtree, "none", errno.ENOENT),
        (tffs.rmtree, "d/f/", errno.ENOTDIR),
        (lambda uri: tffs.copy(uri, uri + "2"), "none", errno.ENOENT),
        (lambda uri: tffs.rename(uri, uri), "none", errno.ENOENT),
        (tffs.sign, "d/f", errno.ENOTSUP),
    ],
)
def test_an_error_is_pythons_own_and_names_the_path(root, call, name, number):
    tffs.mkdir(f"{root}/d")
    tffs.write_bytes(f"{root}/d/f", b"")
    with pytest.raises(type(OSError(number, ""))) as caught:
        call(f"{root}/{name}")
    assert caught.value.errno == number
    assert uris.split(f"{root}/{name}")[1].rstrip("/") in str(caught.value)
    assert caught.value.code is errors.code_of(OSError(number, ""))
    assert tffs.listdir(root) + tffs.listdir(f"{root}/d") == ["d", "f"]


@pytest.mark.parametrize("code", [code for code in Code if code is not Code.OK])
def test_a_status_survives_the_trip_through_an_exception_and_a_pickle(code):
    error = pickle.loads(pickle.dumps(errors.from_status(code, "why", "x://y")))
    assert (errors.code_of(error), error.strerror, error.filename) == (code, "why", "x://y")


@pytest.mark.parametrize(
    "call", [tffs.exists, tffs.isdir, lambda u: tffs.glob(u + "/*"), lambda u: list(tffs.walk(u))]
)
def test_only_absence_is_absence(call, watched, tmp_path):
    watched.fail_at, watched.error = 1, lambda: ConnectionError("the network is down")
    with pytest.raises(ConnectionError, match=r"is down.*watched://") as caught:
        call(f"watched://{tmp_path}")
    assert caught.value.code is Code.UNAVAILABLE


@pytest.mark.parametrize("call", [tffs.read_bytes, tffs.mmap])
def test_a_directory_in_a_flat_store_is_not_called_missing(call, tmp_path):
    class Flat(Primitives):
        traits = frozenset({"flat_names"})

        def read_range(self, uri, start, end):
            raise FileNotFoundError("no such object")

    tffs.register("flat", Flat)
    with pytest.raises(IsADirectoryError):
        call(f"flat://{tmp_path}")
    with pytest.raises(FileNotFoundError):
        call(f"flat://{tmp_path}/none")


def test_names_are_literal(root):
    for name in ODD_NAMES:
        tffs.write_bytes(f"{root}/{name}", name.encode())
    assert tffs.listdir(root) == sorted(ODD_NAMES)
    assert [tffs.read_bytes(uri).decode() for uri in tffs.glob(f"{root}/*")] == sorted(ODD_NAMES)


def test_a_quoted_file_uri_is_literal_too_and_the_error_says_so(tmp_path):
    make_tree(tmp_path, {"a b": b"1", "plain": b"2"})
    assert tffs.read_bytes((tmp_path / "plain").as_uri()) == b"2"
    with pytest.raises(FileNotFoundError, match="pass the Path itself"):
        tffs.read_bytes((tmp_path / "a b").as_uri())


def test_local_paths_as_people_write_them(tmp_path, monkeypatch):
    make_tree(tmp_path, {"d/f": b"it"})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    prefixes = ["", "file://", "FILE://", "file://localhost", "file:"]
    relative = ["d/f", "./d//f", b"d/f", Path("d/f"), "file://d/f", "~/d/f", Path("~/d/f")]
    for path in [*relative, *(f"{prefix}{tmp_path}/d/f" for prefix in prefixes)]:
        assert tffs.read_bytes(path) == b"it"
    assert tffs.glob("*/f") == tffs.filesystem("file").glob("*/f") == ["d/f"]


def test_a_tilde_from_a_listing_is_never_the_home_folder(tmp_path, monkeypatch):
    make_tree(tmp_path, {"home/f": b"home", "work/~/f": b"literal"})
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert tffs.read_bytes("~/f") == b"literal"
    tffs.rmtree("~")
    with pytest.raises(FileNotFoundError):
        tffs.rmtree("~")
    assert tffs.read_bytes("~/f") == b"home"


def test_a_uri_that_pathlib_folded_does_not_become_a_local_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tffs.makedirs(Path("memory://folded/d"))
    assert (tffs.listdir("memory://folded"), os.listdir()) == (["d"], [])


@pytest.mark.parametrize(("scheme", "path"), [("", ""), ("file", ""), ("", "file://")])
def test_an_empty_path_is_not_the_root(scheme, path):
    with pytest.raises(FileNotFoundError, match="empty"):
        tffs.filesystem(scheme).listdir(path)
    assert not tffs.exists("")


def test_a_nul_in_a_path_is_refused(root):
    with pytest.raises(ValueError, match="null"):
        tffs.write_bytes(f"{root}/a\0b", b"")
    assert tffs.listdir(root) == []


def test_a_long_path_or_pattern_is_refused_without_a_call(watched):
    with pytest.raises(OSError, match="the limit is 32768"):
        tffs.makedirs("watched://" + "/d" * 20_000)
    with pytest.raises(OSError, match="at most 4096"):
        tffs.glob("watched://" + "*" * 5000)
    assert watched.calls == []


def test_slices(root):
    content = bytes(range(100))
    tffs.write_bytes(f"{root}/f", content)
    bounds = [0, 1, 99, 100, 101, -1, -100, -101, 1 << 40, 1 << 70]
    spans = [(start, end) for start in bounds[:-1] for end in [*bounds, None]]
    expected = [content[start:end] for start, end in spans]
    assert [tffs.read_bytes(f"{root}/f", *span) for span in spans] == expected
    assert tffs.read_ranges(f"{root}/f", spans) == expected


def test_write_bytes_takes_any_buffer_and_refuses_text_before_writing(root):
    for data in (b"", array.array("i", [1, 2]), memoryview(b"abcdef")[::2]):
        tffs.write_bytes(f"{root}/f", data)
        assert tffs.read_bytes(f"{root}/f") == bytes(data)
    with pytest.raises(TypeError):
        tffs.write_bytes(f"{root}/f", "text")
    with pytest.raises(io.UnsupportedOperation, match="content_type"):
        tffs.write_bytes(f"{root}/f", b"", content_type="text/plain")
    assert tffs.read_bytes(f"{root}/f") == b"ace"


def test_glob(root):
    for name in ("a/b/x.txt", "a/y.txt", "a/.z.txt", "c.txt"):
        tffs.makedirs(uris.parent(f"{root}/{name}"))
        tffs.write_bytes(f"{root}/{name}", b"")

    def names(pattern, **options):
        return [uri[len(root) + 1 :] for uri in tffs.glob(f"{root}/{pattern}", **options)]

    assert names("*/*.txt") == names("**/*.txt") == ["a/.z.txt", "a/y.txt"]
    assert names("**/[!.y]*.txt", recursive=True) == ["a/b/x.txt", "c.txt"]
    assert names("a/**/b/*", recursive=True) == names("?/b/x.txt") == ["a/b/x.txt"]
    assert (names("*/"), names("c.txt"), names("c.txt/*"), names("no/*")) == (
        ["a"],
        ["c.txt"],
        [],
        [],
    )


@pytest.mark.parametrize("top", ["memory://", "memory:///"])
def test_the_root_of_memory(top):
    tffs.register("memory", tffs.registry.provider("memory").factory, replace=True)
    tffs.makedirs(top)
    tffs.write_bytes(f"{top}f", b"")
    assert (tffs.glob(f"{top}*"), tffs.listdir(top)) == ([f"{top}f"], ["f"])
    for call in (tffs.mkdir, tffs.remove, tffs.rmdir, tffs.open, tffs.filesystem("memory").rmtree):
        with pytest.raises(OSError):
            call("" if call.__name__ == "rmtree" else top)
    tffs.rmtree(top)
    assert (tffs.isdir(top), tffs.listdir(top)) == (True, [])


def test_memory_is_a_model_of_under_100_lines():
    assert (
        Path(tffs.__file__).with_name("plugins").joinpath("memory.py").read_text().count("\n") < 100
    )


def test_a_filesystem_takes_its_own_paths_bare(tmp_path):
    memory = tffs.filesystem("MEMORY")
    memory.write_bytes("bare", b"in memory")
    memory.rename("bare", tmp_path / "f")
    assert memory.read_bytes(f"prim://{tmp_path}/f") == b"in memory"


def test_a_repr_shows_no_secret():
    tffs.register("keyed", lambda secret: Primitives())
    assert (
        repr(tffs.filesystem("keyed", secret="hunter2")) == "tffs.filesystem('keyed', secret=...)"
    )


def test_a_name_that_ends_in_a_slash_is_never_a_file(root):
    tffs.write_bytes(f"{root}/file", b"x")
    assert tffs.exists(f"{root}/") and tffs.stat(f"{root}/").is_dir
    assert not tffs.exists(f"{root}/file/")
    with pytest.raises(NotADirectoryError):
        tffs.stat(f"{root}/file/")
