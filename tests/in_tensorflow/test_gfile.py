"""Each call of tf.io.gfile gives on a tffs scheme what it gives on a local disk."""

import contextlib
import uuid

import pytest
import tensorflow as tf

import tffs

gfile = tf.io.gfile

TREE = {
    "file": "one\ntwo\r\n\nlast",
    "file.tmp": "a longer sibling that shares a prefix",
    "blank": "",
    "dir/a.txt": "a",
    "dir/b.txt": "bb",
    "dir/.hidden": "h",
    "dir/sub/c.txt": "ccc",
    "dir2/d.bin": "d",
    "odd/#1 é+%20[x].txt": "żółw",
}
PATHS = ["file", "blank", "dir", "dir/", "dir/sub", "empty", "missing", "missing/x", "fil", ""]
PATHS += ["odd/#1 é+%20[x].txt", "dir//a.txt", "dir/./sub/../a.txt"]
PATTERNS = ["*", "*/*", "*/*/*", "dir/*.txt", "dir/?.txt", "dir/[a-b].txt", "dir/[!a].txt", "d*/"]
PATTERNS += [
    "file",
    "file*",
    "dir",
    "**",
    "*/sub/c.txt",
    "missing/*",
    "file/*",
    "no*",
    "odd/*[[]x]*",
]
PAIRS = [("file", "new"), ("file", "file.tmp"), ("file.tmp", "file"), ("blank", "new")]
PAIRS += [("file", "dir/new"), ("missing", "new"), ("missing", "file")]
DIRECTORY_PAIRS = [("dir", "new"), ("dir/", "new/"), ("dir", "empty"), ("dir", "dir2")]
DIRECTORY_PAIRS += [("dir", "file"), ("empty", "new"), ("dir/sub", "dir2/sub"), ("dir", "dir")]


def write(path, mode="w", *pieces):
    with gfile.GFile(path, mode) as file:
        positions = []
        for piece in pieces:
            file.write(piece)
            positions.append(file.tell())
        return positions


def read(path, mode="r"):
    with gfile.GFile(path, mode) as file:
        return file.read()


def stat(path):
    found = gfile.stat(path)
    return found.is_directory or (found.length, found.mtime_nsec > 1e18)


def walk(path, topdown=True):
    return sorted(
        (top, sorted(dirs), sorted(files)) for top, dirs, files in gfile.walk(path, topdown)
    )


def listdir(path):
    return sorted(gfile.listdir(path))


def glob(pattern):
    return sorted(gfile.glob(pattern))


def lines(path):
    return [gfile.GFile(path).readlines(), list(gfile.GFile(path, "rb"))]


def move_about(path):
    with gfile.GFile(path, "rb") as file:
        seen = [file.size(), file.read(2), file.tell(), file.readline(), file.seekable()]
        for offset, whence in [(1, 0), (2, 1), (-3, 2), (0, 2)]:
            file.seek(offset, whence)
            seen += [file.tell(), file.read(2)]
        return [*seen, file.read(0), file.read()]


def read_one_character(path):
    return gfile.GFile(path).read(1)


def overwriting(function):
    def overwrite(source, target):
        function(source, target, overwrite=True)

    overwrite.__name__ = f"{function.__name__}_over"
    return overwrite


def put(path):
    return write(path, "w", "new ", "é"), write(path, "ab", b"\n", b"!")


def append(path):
    return write(path, "a", "more")


def put_nothing(path):
    write(path, "w", "")


def open_and_close(path):
    write(path)


def make_and_remove(path):
    gfile.makedirs(f"{path}/x/y")
    gfile.rmtree(f"{path}/x/y")


LOOKS = [
    *((f, p) for f in (gfile.exists, gfile.isdir, stat, listdir, walk, read) for p in PATHS),
    *((f, p) for f in (lines, move_about, read_one_character) for p in TREE),
    *((f, "file/x") for f in (gfile.exists, gfile.isdir, listdir, walk)),
    *((glob, pattern) for pattern in PATTERNS),
]
CHANGES = [
    *((f, p) for f in (put, append, put_nothing, open_and_close) for p in ("new", "file")),
    *((f, p) for f in (gfile.mkdir, gfile.makedirs) for p in ("new", "new/", "dir", "file")),
    *((f, p) for f in (gfile.remove, gfile.rmtree) for p in ("file", "dir", "empty", "missing")),
    (gfile.makedirs, "new/a/b"),
    (gfile.rmtree, "dir2/d.bin"),
    (make_and_remove, "new"),
    *((f, *pair) for f in (gfile.copy, overwriting(gfile.copy)) for pair in PAIRS),
    *((f, *pair) for f in (gfile.rename, overwriting(gfile.rename)) for pair in PAIRS),
    *((f, *pair) for f in (gfile.rename, overwriting(gfile.rename)) for pair in DIRECTORY_PAIRS),
    (overwriting(gfile.rename), "file", "file"),
    (gfile.rename, "dir", "dir/sub/inside"),
]


def plant(root):
    for directory in ["dir/sub", "dir2", "odd", "empty"]:
        gfile.makedirs(f"{root}/{directory}")
    for name, text in TREE.items():
        write(f"{root}/{name}", "w", text)
    return root


def outcome(root, function, *names):
    try:
        return repr(function(*(f"{root}/{name}" for name in names))).replace(root, "ROOT")
    except (tf.errors.OpError, UnicodeError) as error:
        return type(error).__name__


def content(root):
    """Each directory, and each file with its bytes."""
    entries = tffs.scandir(root, recursive=True)
    return {entry.name: entry.is_dir or tffs.read_bytes(entry.uri) for entry in entries}


def label(case):
    return f"{case[0].__name__}({', '.join(case[1:])})"


@pytest.fixture(scope="module")
def planted(bucket, gcs_bucket, tmp_path_factory):
    tops = {"s3": f"s3://{bucket}", "gs": f"tffs.gs://{gcs_bucket}", "memory": "memory://top"}
    tops["disk"] = str(tmp_path_factory.mktemp("disk"))
    return {name: plant(f"{top}/{uuid.uuid4().hex}") for name, top in tops.items()}


@pytest.mark.parametrize("case", LOOKS, ids=label)
def test_looking(case, planted):
    outcomes = {name: outcome(root, *case) for name, root in planted.items()}
    assert outcomes == dict.fromkeys(planted, outcomes["disk"])


@pytest.mark.parametrize("case", CHANGES, ids=label)
def test_changing(case, root, tmp_path):
    roots = {"disk": str(tmp_path), "s3": root, "memory": f"memory://{uuid.uuid4()}"}
    outcomes = {name: (outcome(plant(top), *case), content(top)) for name, top in roots.items()}
    assert outcomes["s3"] == outcomes["disk"]
    assert outcomes["memory"] == outcomes["disk"]


def test_the_comparison_covers_the_module():
    covered = {"GFile", "copy", "exists", "glob", "isdir", "listdir", "makedirs", "mkdir"}
    covered |= {"remove", "rename", "rmtree", "stat", "walk", "join", "get_registered_schemes"}
    assert {name for name in dir(gfile) if not name.startswith("_")} == covered
    assert gfile.join("tffs.gs://bucket", "a", "b") == "tffs.gs://bucket/a/b"


def test_copy_to_and_from_disk(root, tmp_path):
    data = bytes(range(256)) * 5000
    (tmp_path / "up").write_bytes(data)
    gfile.copy(tmp_path / "up", f"{root}/file")
    gfile.copy(f"{root}/file", tmp_path / "down")
    assert (tmp_path / "down").read_bytes() == data


def test_a_failed_copy_from_another_scheme_leaves_the_object(root, tmp_path):
    write(f"{root}/file", "w", "precious")
    with pytest.raises(tf.errors.OpError, match="directory"):
        gfile.copy(tmp_path, f"{root}/file", overwrite=True)
    assert read(f"{root}/file") == "precious"


@pytest.mark.parametrize("call", [gfile.copy, gfile.rename])
def test_a_file_does_not_take_the_name_of_a_directory_that_ends_in_a_slash(root, call):
    for name in "file", "dir/inner":
        write(f"{root}/{name}", "w", name)
    with pytest.raises(tf.errors.FailedPreconditionError):
        call(f"{root}/file", f"{root}/dir/", overwrite=True)
    assert (read(f"{root}/file"), gfile.listdir(f"{root}/dir")) == ("file", ["inner"])


@pytest.mark.parametrize("scheme", ["s3", "s3a", "tffs.s3"])
def test_copy_onto_itself_keeps_the_content(root, scheme):
    write(f"{root}/file", "w", "precious")
    with contextlib.suppress(tf.errors.FailedPreconditionError):
        gfile.copy(f"{root}/file", f"{root}/file".replace("s3", scheme, 1), overwrite=True)
    assert read(f"{root}/file") == "precious"


def test_a_directory_from_mkdir_is_one_from_the_first_call(root):
    gfile.mkdir(root)
    assert [gfile.isdir(root), gfile.isdir(root)] == [True, True]


def test_nothing_is_cached(root):
    assert not gfile.exists(f"{root}/train-0")
    for name in ["train-0", "test-0"]:
        tffs.write_bytes(f"{root}/{name}", b"x")
    assert gfile.exists(f"{root}/train-0")
    assert gfile.glob(f"{root}/train-*") == [f"{root}/train-0"]
    assert gfile.glob(f"{root}/test-*") == [f"{root}/test-0"]
    tffs.write_bytes(f"{root}/test-0", b"longer")
    assert read(f"{root}/test-0") == "longer"
