import io
import os
import random

import pytest
from fsspec.callbacks import Callback

FILES = {"a": b"1", "sub/b": b"22", "sub/deep/c": b"333"}


@pytest.fixture
def source(fs, root):
    fs.pipe({f"{root}/source/{name}": data for name, data in FILES.items()})
    return f"{root}/source"


def contents(fs, top):
    return {name[len(top) + 1 :]: fs.cat_file(name) for name in fs.find(top)}


class Recorder(Callback):
    def __init__(self):
        super().__init__()
        self.branches = []

    def branched(self, path_1, path_2, **kwargs):
        self.branches.append(Callback())
        return self.branches[-1]


def test_callbacks_count_files_and_bytes(fs, root, source, tmp_path):
    down, up = Recorder(), Recorder()
    fs.get(source, str(tmp_path / "local"), recursive=True, callback=down)
    fs.put(f"{tmp_path}/local/**", f"{root}/again", callback=up)
    for callback in down, up:
        assert (callback.size, callback.value) == (3, 3)
        assert sorted((b.size, b.value) for b in callback.branches) == [(1, 1), (2, 2), (3, 3)]
    fs.get_file(f"{source}/sub/b", tmp_path / "new" / "b", callback=(down := Callback()))
    fs.put_file(tmp_path / "new" / "b", f"{root}/new/b", callback=(up := Callback()))
    assert (down.size, down.value, up.size, up.value) == (2, 2, 2, 2)
    assert contents(fs, f"{root}/again") == FILES


def test_get_into_an_open_file(fs, source):
    fs.get_file(f"{source}/sub/b", sink := io.BytesIO())
    assert sink.getvalue() == b"22"


def test_a_failed_download_leaves_the_disk_as_it_was(fs, root, tmp_path):
    (old := tmp_path / "old").write_bytes(b"old")
    for target in old, tmp_path / "new" / "file":
        with pytest.raises(FileNotFoundError, match="missing"):
            fs.get(f"{root}/missing", str(target))
    assert old.read_bytes() == b"old"
    assert not (tmp_path / "new").exists()


def test_put_can_refuse_to_overwrite(fs, source, tmp_path):
    (tmp_path / "local").write_bytes(b"new")
    with pytest.raises(FileExistsError):
        fs.put_file(tmp_path / "local", f"{source}/a", mode="create")
    assert contents(fs, source) == FILES


def test_empty_directories_are_copied(fs, root, source, tmp_path):
    fs.mkdir(f"{source}/empty")
    fs.copy(f"{source}/*", f"{root}/copy", recursive=True)
    fs.get(f"{root}/copy", str(tmp_path / "local"), recursive=True)
    fs.put(str(tmp_path / "local"), f"{root}/again", recursive=True)
    assert fs.isdir(f"{root}/again/empty")


def test_missing_sources_can_be_ignored(fs, root, source):
    sources, targets = [f"{source}/missing", f"{source}/a"], [f"{root}/t/x", f"{root}/t/y"]
    fs.copy(sources, targets, on_error="ignore")
    assert contents(fs, f"{root}/t") == {"y": b"1"}
    with pytest.raises(FileNotFoundError):
        fs.copy(sources, targets)


@pytest.mark.parametrize(
    ("old", "new", "prefix"),
    [("", "new/name", ""), ("", "busy", "source/"), ("/", "busy", ""), ("/*", "busy/", "")],
)
def test_mv_of_a_tree(fs, root, source, old, new, prefix):
    fs.pipe({f"{root}/busy/other": b"", f"{source}-sibling": b"kept"})
    fs.mv(source + old, f"{root}/{new}", recursive=True)
    expected = {prefix + name: data for name, data in FILES.items()}
    expected |= {"other": b""} if new.startswith("busy") else {}
    assert contents(fs, f"{root}/{new}".rstrip("/")) == expected
    assert not fs.exists(f"{source}/sub") and not fs.find(source)
    assert fs.cat(f"{source}-sibling") == b"kept"


def test_mv_of_files_and_lists(fs, root, source):
    fs.rename(fs.unstrip_protocol(f"{source}/a"), fs.unstrip_protocol(f"{root}/new/a"))
    fs.mv([f"{root}/new/a", f"{source}/sub"], [f"{root}/t/z", f"{root}/t/y"], recursive=True)
    assert contents(fs, root) == {"t/z": b"1", "t/y/b": b"22", "t/y/deep/c": b"333"}


def test_mv_deletes_only_what_it_copied(fs, root, source):
    fs.mv(f"{source}/", f"{root}/t", recursive=True, maxdepth=1)
    assert contents(fs, root) == {"t/a": b"1", "source/sub/b": b"22", "source/sub/deep/c": b"333"}


@pytest.mark.parametrize("call", ["mv", "copy"])
def test_lists_that_overlap_are_carried_out_exactly_or_refused(fs, root, call):
    old = {name: name.encode() for name in ("a/x", "a/s/x", "b/x", "b/y", "c/z")}
    folders, chance, outcomes = ["a", "a/s", "b", "c"], random.Random(1), set()
    for number in range(25):
        top = f"{root}/{number}"
        fs.pipe({f"{top}/{name}": data for name, data in old.items()})
        sources, targets = chance.sample(folders, 2), chance.sample([*folders, "b/s", "new"], 2)
        ends = [[f"{top}/{name}" for name in names] for names in (sources, targets)]
        try:
            getattr(fs, call)(*ends, recursive=True)
        except (ValueError, OSError) as error:
            assert any(words in str(error) for words in ("both", "itself")), error
            assert contents(fs, top) == old
            outcomes.add("refused")
            continue
        pairs = [
            (name, target + name[len(source) :])
            for source, target in zip(sources, targets, strict=True)
            for name in old
            if name.startswith(f"{source}/") and source != target
        ]
        kept = {n: data for n, data in old.items() if call == "copy" or n not in dict(pairs)}
        assert contents(fs, top) == kept | {new: old[name] for name, new in pairs}, ends
        outcomes.add("done")
    assert outcomes == {"refused", "done"}


@pytest.mark.parametrize("scheme", ["example", "s3", "gs"])
@pytest.mark.parametrize("form", ["pattern", "list", "lists", "merge"])
def test_mv_spares_a_source_that_was_written_after_its_copy(fs, root, source, form):
    class Rival(Callback):
        def call(self, *args, **kwargs):
            if self.value == len(FILES):
                fs.pipe(f"{source}/sub/b", b"newer")

    fs.pipe(f"{root}/t/other", b"")
    ends = {
        "pattern": (f"{source}/*", f"{root}/t"),
        "list": ([source], f"{root}/t"),
        "lists": ([source], [f"{root}/t"]),
        "merge": (f"{source}/", f"{root}/t"),
    }
    with pytest.raises(OSError, match="was not deleted"):
        fs.mv(*ends[form], recursive=True, callback=Rival())
    assert contents(fs, source) == FILES | {"sub/b": b"newer"}


@pytest.mark.parametrize("scheme", ["file"])
@pytest.mark.parametrize("form", ["pattern", "lists", "merge"])
def test_on_a_disk_mv_renames(fs, root, source, form):
    os.symlink(root, f"{source}/link")
    fs.pipe(f"{root}/t/sub/other", b"")
    names = ["a", "link", "sub/b", "sub/deep/c"]
    before = [os.lstat(f"{source}/{name}").st_ino for name in names]
    old, new = {"pattern": (f"{source}/*", f"{root}/t"), "merge": (f"{source}/", f"{root}/t")}.get(
        form, ([source], [f"{root}/t"])
    )
    fs.mv(old, new, recursive=True, callback=(counter := Callback()))
    assert [os.lstat(f"{root}/t/{name}").st_ino for name in names] == before
    assert (fs.glob(f"{source}/*"), counter.size, counter.value) == ([], 4, 4)


@pytest.mark.parametrize("scheme", ["file"])
def test_mv_goes_through_links_to_directories_at_either_end(fs, root, source):
    os.mkdir(f"{root}/real")
    os.symlink("source", f"{root}/from")
    os.symlink("real", f"{root}/to")
    with pytest.raises(ValueError, match="both a source and a target"):
        fs.mv([f"{source}/a", f"{source}/sub/b"], [f"{root}/from/sub/b", f"{root}/from/c"])
    fs.mv(f"{root}/from/**", f"{root}/to/", recursive=True)
    assert (contents(fs, f"{root}/real"), contents(fs, source)) == (FILES, {})


@pytest.mark.parametrize("scheme", ["file"])
def test_a_link_does_not_lead_a_copy_or_a_move_back_to_its_source(fs, root, source):
    os.makedirs(f"{source}/empty")
    os.symlink("source", f"{root}/same")
    fs.mv(f"{source}/*", f"{root}/same/", recursive=True)
    os.makedirs(f"{root}/t")
    os.symlink(f"{source}/sub/b", f"{root}/t/a")
    with pytest.raises(OSError, match="symbolic link"):
        fs.copy(f"{source}/*", f"{root}/t/", recursive=True)
    assert (contents(fs, source), fs.isdir(f"{source}/empty")) == (FILES, True)


def test_mv_of_a_list_of_patterns_enters_no_directory_unless_recursive(fs, root, source):
    fs.mv([f"{source}/*"], f"{root}/t/")
    assert contents(fs, root) == {"t/a": b"1", "source/sub/b": b"22", "source/sub/deep/c": b"333"}


def test_a_name_with_a_question_mark_means_itself_if_it_exists(fs, root):
    fs.pipe({f"{root}/{name}": b"" for name in ("a?", "ab", "ac")})
    fs.rm(f"{root}/a?")
    assert sorted(contents(fs, root)) == ["ab", "ac"]
    fs.rm(f"{root}/a?")
    assert contents(fs, root) == {}


def test_nothing_is_lost_by_moving_or_copying_onto_itself(fs, source):
    fs.mv(source, f"{source}/", recursive=True)
    fs.mv(f"{source}/a", f"{source}/")
    fs.mv(f"{source}/*", f"{source}/", recursive=True)
    for call in fs.mv, fs.copy:
        with pytest.raises(OSError, match=r"itself|Invalid argument"):
            call(source, f"{source}/sub", recursive=True)
        with pytest.raises(ValueError, match="both a source and a target"):
            call([f"{source}/a", f"{source}/sub/b"], [f"{source}/sub/b", f"{source}/a"])
        with pytest.raises(ValueError, match="would both become"):
            call([f"{source}/a", f"{source}/sub/b"], [f"{source}/x", f"{source}/x"])
        with pytest.raises(ValueError, match="2 sources but 1 targets"):
            call([f"{source}/a", f"{source}/sub/b"], [f"{source}/x"])
    with pytest.raises(OSError, match="itself"):
        fs.copy(f"{source}/a", f"{source}/a")
    assert contents(fs, source) == FILES


@pytest.mark.parametrize("scheme", ["file"])
def test_a_pattern_that_matches_a_pipe_does_not_hang(fs, root, source):
    os.mkfifo(f"{source}/pipe")
    with pytest.raises(ValueError, match="pipe"):
        fs.copy(f"{source}/*", f"{root}/t")


@pytest.mark.parametrize("scheme", ["file", "example"])
def test_mv_of_a_pattern_spares_what_a_link_points_to(fs, root, source):
    os.mkdir(f"{root}/links")
    os.symlink(source, f"{root}/links/link")
    fs.touch(f"{root}/links/other")
    fs.mv(f"{root}/links/*", f"{root}/t", recursive=True)
    assert contents(fs, source) == contents(fs, f"{root}/t/link") == FILES
    assert os.listdir(f"{root}/links") == []
