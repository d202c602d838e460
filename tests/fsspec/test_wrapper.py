"""tffs.plugins.fsspec: fsspec's filesystems as plugins."""

import contextlib
import gc
import http.server
import io
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest
from support import servers
from support.needs import need_module

import tffs
from tffs.errors import Code
from tffs.plugins.fsspec import FsspecPlugin


class Boom(Exception):
    pass


@pytest.fixture(params=["file", "memory", "s3", "gs"])
def scheme(request):
    return request.param


@pytest.fixture
def wrapped(scheme, options):
    need_module({"s3": "s3fs", "gs": "gcsfs"}.get(scheme, "fsspec"))
    if scheme == "gs":
        options = {**options, "project": "test"}
    inner = fsspec.filesystem(scheme, **options)
    tffs.register("wrapped", lambda: FsspecPlugin(inner), replace=True)
    return tffs.filesystem("wrapped")


@pytest.fixture
def top(wrapped, root):
    wrapped.makedirs(root)
    wrapped.write_bytes(f"{root}/file", b"content")
    wrapped.makedirs(f"{root}/dir")
    wrapped.write_bytes(f"{root}/dir/a[1]", b"a")
    return f"wrapped://{root}"


def test_everyday_work(top):
    assert tffs.read_bytes(f"{top}/file", -4) == b"tent"
    assert tffs.stat(f"{top}/file").size == 7 and tffs.stat(f"{top}/file").mtime_ns > 0
    tffs.copy(f"{top}/dir", f"{top}/copy")
    tffs.rename(f"{top}/copy/a[1]", f"{top}/copy/b")
    assert tffs.glob(f"{top}/*/*") == [f"{top}/copy/b", f"{top}/dir/a[1]"]
    tffs.rmtree(f"{top}/dir")
    assert tffs.listdir(top) == ["copy", "file"]


def test_errors_name_the_uri_and_the_cause(top):
    for call, name, kind in [
        (tffs.read_bytes, "missing", FileNotFoundError),
        (tffs.remove, "missing", FileNotFoundError),
        (tffs.listdir, "missing", FileNotFoundError),
        (tffs.read_bytes, "dir", IsADirectoryError),
        (tffs.remove, "dir", IsADirectoryError),
        (tffs.listdir, "file", NotADirectoryError),
        (tffs.mkdir, "dir", FileExistsError),
        (tffs.rmdir, "dir", OSError),
    ]:
        with pytest.raises(kind, match=f"{top}/{name}"):
            call(f"{top}/{name}")


@pytest.mark.filterwarnings("ignore:Append mode")
def test_append_works_or_changes_nothing(top, scheme):
    refused = pytest.raises(io.UnsupportedOperation) if scheme == "gs" else contextlib.nullcontext()
    with refused, tffs.open(f"{top}/file", "ab") as file:
        assert file.tell() == 7
        file.write(b"!")
    gc.collect()
    assert tffs.read_bytes(f"{top}/file") == (b"content" if scheme == "gs" else b"content!")


def test_sync_is_promised_only_on_a_disk(top, scheme):
    refused = contextlib.nullcontext() if scheme == "file" else pytest.raises(OSError, match="sync")
    with tffs.open(f"{top}/new", "wb") as file, refused:
        file.write(b"new")
        file.sync()
    assert tffs.read_bytes(f"{top}/new") == b"new"


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_a_bucket_publishes_on_close_and_caches_no_listing(wrapped, top, fs, root):
    assert "publish_on_close" in wrapped.table.traits
    with pytest.raises(Boom), tffs.open(f"{top}/file", "wb") as file:
        file.write(b"half")
        raise Boom
    gc.collect()
    assert fs.cat(f"{root}/file") == b"content"
    assert tffs.listdir(top) == ["dir", "file"]
    fs.pipe(f"{root}/other", b"")
    assert tffs.listdir(top) == ["dir", "file", "other"]


def serve(*args, **options):
    tffs.register("wrapped", lambda: FsspecPlugin(*args, **options), replace=True)


@pytest.mark.parametrize("move", [tffs.copy, tffs.rename])
def test_a_missing_target_folder_is_not_blamed_on_the_source(tmp_path, move):
    serve("file")
    (tmp_path / "file").touch()
    with pytest.raises(FileNotFoundError, match=f"wrapped://{tmp_path}/missing/file"):
        move(f"wrapped://{tmp_path}/file", f"wrapped://{tmp_path}/missing/file")


def test_rmtree_follows_no_link_where_the_filesystem_has_no_islink(tmp_path):
    serve("dir", path=str(tmp_path), target_protocol="file")
    for name in "kept", "tree":
        (tmp_path / name).mkdir()
    (tmp_path / "kept/file").touch()
    (tmp_path / "tree/link").symlink_to("../kept")
    tffs.rmtree("wrapped://tree")
    assert tffs.glob("wrapped://**", recursive=True) == ["wrapped://kept", "wrapped://kept/file"]


def test_a_link_cannot_replace_its_own_file(tmp_path):
    serve("file")
    (tmp_path / "file").write_text("content")
    (tmp_path / "link").symlink_to("file")
    with pytest.raises(OSError, match="link to this very file"):
        tffs.rename(f"wrapped://{tmp_path}/link", f"wrapped://{tmp_path}/file")
    assert (tmp_path / "file").read_text() == "content"


def test_a_link_that_loops_is_listed(tmp_path):
    serve("file")
    (tmp_path / "loop").symlink_to("loop")
    assert tffs.listdir(f"wrapped://{tmp_path}") == ["loop"]


@pytest.mark.parametrize("through_dir", [False, True])
def test_threads_do_not_mix_the_members_of_a_tar(tmp_path, through_dir):
    contents = [bytes([n]) * 200_000 for n in range(60)]
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for number, content in enumerate(contents):
            (tmp_path / "member").write_bytes(content)
            archive.add(tmp_path / "member", f"in/{number}")
    fs = fsspec.filesystem("tar", fo=str(tmp_path / "a.tar"))
    serve("dir", path="in", fs=fs) if through_dir else serve(fs)
    uris = [f"wrapped://{'' if through_dir else 'in/'}{number}" for number in range(60)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(tffs.read_bytes, uris * 3)) == contents * 3


def test_a_missing_archive_is_not_an_empty_one(tmp_path):
    serve("zip", fo=str(tmp_path / "missing.zip"))
    with pytest.raises(OSError, match=r"cannot open the zip filesystem.*missing\.zip"):
        tffs.exists("wrapped://name")


def test_a_cached_copy_is_not_synced_nor_uploaded_after_an_exception(tmp_path):
    serve("simplecache", target_protocol="file", cache_storage=str(tmp_path / "cache"))
    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="sync"), tffs.open(f"wrapped://{tmp_path}/file", "w") as file:
        file.write("half")
        file.sync()
    assert (tmp_path / "file").read_text() == tffs.read_bytes(file.name).decode() == "old"


class ByStatus(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(int(self.path[1:]))
        self.send_header("Content-Length", "2")
        self.send_header("Location", self.path)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(b"ok")

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


def test_a_protocol_reaches_each_host_and_only_absence_is_not_found():
    need_module("aiohttp")
    plugin = FsspecPlugin("http")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), ByStatus) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        host = f"http://127.0.0.1:{server.server_port}"
        try:
            assert tffs.table.build(plugin).read_range(f"{host}/200") == b"ok"
            for uri, code in [
                (f"{host}/404", Code.NOT_FOUND),
                (f"{host}/302", Code.UNAVAILABLE),
                ("http://", Code.INVALID_ARGUMENT),
                (f"{host}/403", Code.PERMISSION_DENIED),
                (f"{host}/503", Code.UNAVAILABLE),
                (f"http://127.0.0.1:{servers.free_port()}/200", Code.UNAVAILABLE),
            ]:
                with pytest.raises(OSError) as caught:
                    plugin.stat(uri)
                assert (caught.value.code, caught.value.filename) == (code, uri)
            with pytest.raises(OSError, match="Read-only"):
                plugin.new_writable_file(f"{host}/200")
        finally:
            server.shutdown()


def test_fsspecs_local_filesystem_conforms_through_the_wrapper(tmp_path):
    command = [sys.executable, "-m", "tffs", "conformance", "--fsspec", f"file://{tmp_path}"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
