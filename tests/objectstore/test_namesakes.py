"""A bucket can hold a file and a directory of one name. MinIO cannot, so these run on GCS."""

import fsspec
import pytest
from support.command import survey

TREE = {"a": b"file", "a/b": b"inner", "c": b"other"}

DOWNLOADS = {
    "copy": lambda store, fs, target: store.fs.copy(store / "d", f"file://{target}"),
    "rename": lambda store, fs, target: store.fs.rename(store / "d", f"file://{target}"),
    "get": lambda store, fs, target: fs.get(store / "d", target, recursive=True),
    "get a pattern": lambda store, fs, target: fs.get(store / "d/*", target, recursive=True),
    "get at any depth": lambda store, fs, target: fs.get(store / "d/**", target),
}


def below(folder):
    return {f"{folder}/{name}": data for name, data in TREE.items()}


@pytest.fixture
def fs(gcs):
    for name, data in below("d").items():
        gcs.put(name, data)
    return fsspec.filesystem("tffs+gs", **gcs.options)


@pytest.mark.parametrize("name", DOWNLOADS)
def test_a_disk_cannot_take_both_so_nothing_is_done(gcs, fs, tmp_path, name):
    with pytest.raises(OSError, match="both a file and a directory") as caught:
        DOWNLOADS[name](gcs, fs, str(tmp_path / "new"))
    assert caught.value.filename == gcs / "d/a"
    assert (gcs.contents(), list(tmp_path.iterdir())) == (below("d"), [])


@pytest.mark.parametrize("name", DOWNLOADS)
def test_an_empty_file_only_marks_its_directory(gcs, fs, tmp_path, name):
    gcs.put("d/a", b"")
    DOWNLOADS[name](gcs, fs, str(tmp_path / "new"))
    assert survey(tmp_path / "new") == {"a/b": "inner", "c": "other"}


@pytest.mark.parametrize(
    ("source", "options"),
    [("d", {}), ("d", {"callback": fsspec.Callback()}), ("d", {"maxdepth": 9}), ("d/*", {})],
    ids=["whole", "file by file", "to a depth", "pattern"],
)
@pytest.mark.parametrize("call", ["copy", "mv"])
def test_a_bucket_takes_both(gcs, fs, call, source, options):
    getattr(fs, call)(gcs / source, gcs / "e", recursive=True, **options)
    assert gcs.contents() == below("e") | (below("d") if call == "copy" else {})


@pytest.mark.parametrize(("path", "options"), [("d/*", {}), ("d", {"maxdepth": 9})])
def test_rm_takes_both(gcs, fs, path, options):
    fs.rm(gcs / path, recursive=True, **options)
    assert gcs.keys() == []


def test_a_pattern_whose_one_match_is_both_keeps_its_name(gcs, fs):
    fs.mv(gcs / "d/a*", gcs / "e/", recursive=True)
    assert gcs.contents() == {"d/c": b"other", "e/a": b"file", "e/a/b": b"inner"}


def test_a_pattern_of_any_depth_finds_the_file(gcs, fs):
    assert fs.cat(gcs / "d/**") == below(f"{gcs.bucket}/d")
    assert fs.glob(gcs / "d/**") == [f"{gcs.bucket}/{name}" for name in ("d", *below("d"))]


def test_walk_shows_both(gcs, fs):
    assert next(gcs.fs.walk(gcs / "d"))[1:] == next(fs.walk(gcs / "d"))[1:] == (["a"], ["a", "c"])
