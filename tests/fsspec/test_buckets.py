"""What is particular to S3 and GCS: requests sent, and the habits of s3fs and gcsfs."""

import datetime
import io
import subprocess
import sys
import threading
import urllib.request

import fsspec
import pytest
from pyarrow.fs import FSSpecHandler, PyFileSystem
from support import native, servers, stores
from support.needs import need_module


@pytest.fixture(params=["s3", "gs"])
def scheme(request):
    return request.param


@pytest.fixture
def store(scheme, request):
    make, server = (stores.s3_store, "s3") if scheme == "s3" else (stores.gcs_store, "gcs")
    with make(request.getfixturevalue(f"{server}_endpoint")) as store:
        yield store


@pytest.fixture
def fs(store):
    return fsspec.filesystem(f"tffs+{store.scheme}", **store.options)


def read_opened(fs, path):
    with fs.open(path) as file:
        return file.size, file.read()


def write_opened(fs, path):
    with fsspec.open(fs.unstrip_protocol(path), "w", **fs.storage_options) as file:
        file.write("text")


def test_request_counts(fs, store, tmp_path):
    top, local = f"{store.bucket}/top", str(tmp_path / "local")
    fs.pipe(files := {f"{top}/{folder}/{n}": b"12345" for folder in "ab" for n in range(3)})
    file = f"{top}/a/0"
    budgets = {
        "makedirs": (0, lambda: fs.makedirs(f"{top}/new", exist_ok=True)),
        "empty range": (0, lambda: fs.cat_file(file, 3, 3)),
        "cat": (1, lambda: fs.cat(file)),
        "tail": (1, lambda: fs.cat_file(file, -2)),
        "ranges": (1, lambda: fs.cat_ranges([file] * 2, [0, 3], [1, 5])),
        "open and read": (1, lambda: read_opened(fs, file)),
        "pipe": (1, lambda: fs.pipe(file, b"12345")),
        "open and write": (1, lambda: write_opened(fs, file)),
        "info": (1, lambda: fs.info(file)),
        "ls": (1, lambda: fs.ls(top, detail=True)),
        "find": (1, lambda: fs.find(top, withdirs=True, detail=True)),
        "du": (1, lambda: fs.du(top)),
        "glob": (1, lambda: fs.glob(f"{top}/a/[01]", detail=True)),
        "deep glob": (1, lambda: fs.glob(f"{top}/**")),
        "cat many": (6, lambda: fs.cat(list(files))),
        "pipe many": (6, lambda: fs.pipe(files)),
        "get file": (1, lambda: fs.get(file, str(tmp_path / "new" / "file"))),
        "get tree": (7, lambda: fs.get(f"{top}/", local, recursive=True)),
        "get pattern": (7, lambda: fs.get(f"{top}/**", local)),
        "put tree": (6, lambda: fs.put(f"{local}/", f"{top}-put", recursive=True)),
        "copy tree": (7, lambda: fs.copy(f"{top}/", f"{top}-copy", recursive=True)),
    }
    counts = {}
    for name, (_, call) in budgets.items():
        with store.watching() as requests:
            call()
        counts[name] = len(requests)
    assert counts == {name: budget for name, (budget, _) in budgets.items()}
    assert not [key for key in store.keys() if key.endswith("/")]  # noqa: SIM118


@pytest.mark.parametrize("method", ["open_input_file", "open_input_stream"])
def test_pyarrow_opens_a_file_in_one_request_and_nothing_else_at_all(fs, store, method):
    store.put("d/f", b"data")
    arrow_open = getattr(PyFileSystem(FSSpecHandler(fs)), method)
    with store.watching() as requests, arrow_open(f"{store.bucket}/d/f") as file:
        assert (file.read(), len(requests)) == (b"data", 1)
    for name, error in ("missing", FileNotFoundError), ("d", IsADirectoryError):
        with pytest.raises(error):
            arrow_open(f"{store.bucket}/{name}")
        assert not fs.isfile(f"{store.bucket}/{name}")


@pytest.mark.parametrize("scheme", ["s3"])
def test_deletes_are_batched(fs, store):
    fs.pipe(files := {f"{store.bucket}/{folder}/{n}": b"" for folder in "ab" for n in range(5)})
    with store.watching() as requests:
        fs.rm(list(files)[:5])
        fs.rm(f"{store.bucket}/b", recursive=True)
    assert ([request.method for request in requests], store.keys()) == (["POST", "GET", "POST"], [])


@pytest.mark.parametrize("scheme", ["gs"])
def test_a_move_of_a_list_keeps_odd_keys_and_the_bytes_of_a_marker(fs, store):
    for name in "s/d/", "s/a//b", "s/./c":
        store.put(name, b"bytes")
    fs.mv([f"{store.bucket}/s"], [f"{store.bucket}/t"])
    assert store.contents() == {"t/d/": b""} | dict.fromkeys(["s/d/", "t/a//b", "t/./c"], b"bytes")


def test_the_deletes_of_a_move_by_pattern_are_guarded(fs, store):
    fs.pipe(files := {f"{store.bucket}/d/{name}": name.encode() for name in "ab"})
    versions = [store.fs.stat(name).version.encode() for name in files]
    with store.watching() as requests:
        fs.mv(f"{store.bucket}/d/*", f"{store.bucket}/e/")
    assert all(version in requests[-1].body for version in versions)


@pytest.mark.parametrize(
    "call",
    [
        lambda fs, top: fs.cat([f"{top}/a/[0]", f"{top}/b/[0]"]),
        lambda fs, top: fs.copy([f"{top}/a", f"{top}/b"], [f"{top}/x", f"{top}/y"], recursive=True),
        lambda fs, top: fs.rm([f"{top}/a", f"{top}/b"], recursive=True, maxdepth=2),
    ],
    ids=["names like patterns", "trees", "emptied directories"],
)
def test_no_request_about_one_item_of_a_list_waits_for_another_item(fs, store, call):
    fs.pipe({f"{store.bucket}/{folder}/[0]": b"" for folder in "ab"})
    together = threading.Barrier(2, timeout=20)

    def in_twos(request, forward):
        if request.method in ("GET", "HEAD"):
            together.wait()
        return forward(request)

    with store.watching(in_twos):
        call(fs, store.bucket)
    assert not together.broken


def test_info_has_the_fields_of_s3fs_and_gcsfs(fs, store):
    need_module("s3fs" if store.scheme == "s3" else "gcsfs")
    theirs = fsspec.filesystem(store.scheme, skip_instance_cache=True, **store.options)
    fs.pipe(path := f"{store.bucket}/file", b"content")
    for ask in lambda fs: fs.info(path), lambda fs: fs.ls(store.bucket, detail=True)[0]:
        expected = {name: value for name, value in ask(theirs).items() if value is not None}
        expected.pop("Owner", None)
        assert {name: ask(fs).get(name) for name in expected} == expected
    assert fs.modified(path) == pytest.approx(theirs.modified(path), abs=datetime.timedelta(0, 1))


def test_attributes_as_s3fs_and_gcsfs_spell_them(fs, store, tmp_path):
    fs.pipe(f"{store.bucket}/a", b"", ContentType="a/b", Metadata={"k": "v"})
    fs.open(f"{store.bucket}/b", "wb", content_type="a/b", metadata={"k": "v"}).close()
    assert store.attributes("a") == store.attributes("b") == ("a/b", {"k": "v"})
    assert fs.metadata(f"{store.bucket}/a") == {"k": "v"}
    (tmp_path / "page.html").write_text("page")
    fs.put(str(tmp_path / "page.html"), store.bucket)
    assert store.attributes("page.html")[0] == "text/html"
    with pytest.raises(io.UnsupportedOperation, match="nonsense"):
        fs.pipe(f"{store.bucket}/c", b"", nonsense=0)


def test_buckets_are_made_listed_and_removed(fs, store):
    with pytest.raises(FileNotFoundError):
        write_opened(fs, f"{(bucket := f'{store.bucket}-new')}/file")
    with pytest.raises(io.UnsupportedOperation, match="location"):
        fs.mkdir(bucket, location="EU")
    fs.mkdir(bucket)
    assert bucket in fs.ls("") and bucket in fs.ls("/")
    with pytest.raises(FileExistsError):
        fs.mkdir(bucket)
    fs.mkdir(f"{bucket}/dir")
    fs.makedirs(f"{bucket}/dir")
    assert fs.isdir(f"/{bucket}/dir")
    fs.rm(bucket, recursive=True)
    assert not fs.exists(bucket)


@pytest.mark.parametrize("scheme", ["s3"])
def test_a_signed_url_needs_no_credentials(fs, store):
    path = f"{store.bucket}/a b"
    upload = fs.url(path, client_method="put_object")
    urllib.request.urlopen(
        urllib.request.Request(upload, b"1", {"Content-Type": "a/b"}, method="PUT")
    )
    with urllib.request.urlopen(fs.sign(path, expiration=60)) as reply:
        assert reply.read() == b"1"


@pytest.mark.parametrize("scheme", ["gs"])
@pytest.mark.parametrize("source", ["top", "top/**", "top/*"])
def test_a_remote_name_cannot_steer_a_download(fs, store, tmp_path, source):
    for name in "top/fine", "top/../escaped":
        store.put(name, b"")
    with pytest.raises(OSError, match=r"'\.\.'"):
        fs.get(f"{store.bucket}/{source}", f"{tmp_path}/target", recursive=True)
    assert not (tmp_path / "escaped").exists()


def test_a_native_plugin_writes_at_the_root_of_a_bucket(minio_endpoint):
    bucket = servers.new_s3_bucket(minio_endpoint)
    code = f"""if True:
        import fsspec, tffs
        tffs.load_plugin({str(native.tensorflow_io_library("s3"))!r}, "s3", replace=True)
        for name in "file", "dir/file":
            with fsspec.open(f"tffs+s3://{bucket}/{{name}}", "wb") as file:
                file.write(b"content")
        fs = fsspec.filesystem("tffs+s3")
        fs.makedirs("{bucket}", exist_ok=True)
        print(*fs.cat("{bucket}", recursive=True).items())
    """
    env = native.tensorflow_io_environment(s3=minio_endpoint)
    output = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert output == f"('{bucket}/dir/file', b'content') ('{bucket}/file', b'content')\n"


def test_rm_of_a_missing_file_succeeds_unless_the_bucket_is_missing(fs, store):
    fs.pipe(kept := f"{store.bucket}/folder/file", b"x")
    fs.rm(f"{store.bucket}/missing")
    with pytest.raises(FileNotFoundError):
        fs.rm("no-such-bucket/missing")
    with pytest.raises(IsADirectoryError):
        fs.rm(f"{store.bucket}/folder")
    assert fs.find(store.bucket) == [kept]


@pytest.mark.parametrize("scheme", ["gs"])
def test_a_delete_that_finds_nothing_is_explained_by_one_listing(fs, store):
    with store.watching() as requests:
        fs.rm(f"{store.bucket}/missing")
    assert [request.method for request in requests] == ["DELETE", "GET"]


def test_a_run_of_missing_files_takes_one_request_for_each(fs, store):
    fs.pipe({f"{store.bucket}/c/1{n}": b"" for n in range(30)})  # More than one look can see.
    fs.rm(f"{store.bucket}/c/0")
    with store.watching() as requests:
        for number in range(1, 4):
            fs.rm(f"{store.bucket}/c/{number}")
    assert (len(requests), len(store.keys())) == (3, 30)


@pytest.mark.parametrize("after_a_miss", [False, True])
@pytest.mark.parametrize("sibling", ["-", "0"], ids=["before the slash", "after the slash"])
def test_rm_finds_what_is_there_among_many_like_names(fs, store, sibling, after_a_miss):
    kept = ["folder/inner", *(f"{n}{sibling}{i}" for n in ("file", "folder") for i in range(25))]
    fs.pipe({f"{store.bucket}/{name}": b"" for name in ["file", *kept]})

    def rm(path):
        if after_a_miss:
            fs.rm(f"{store.bucket}/missing")
        fs.rm(path)

    rm(f"{store.bucket}/file")
    with pytest.raises(IsADirectoryError):
        rm(f"{store.bucket}/folder")
    with pytest.raises(FileNotFoundError):
        rm("no-such-bucket/missing")
    assert sorted(store.keys()) == sorted(kept)
