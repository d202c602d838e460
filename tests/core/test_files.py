"""The `io` objects."""

import io
import os
import threading
import tracemalloc

import pytest
from core.plugins import DiskReader, Primitives, Watched
from hypothesis import given
from hypothesis import strategies as st

import tffs
from tffs.plugins.memory import MemoryPlugin

CONTENT = bytes(range(256)) * 800


@pytest.fixture
def uri(root):
    tffs.write_bytes(f"{root}/f", CONTENT)
    return f"{root}/f"


def test_they_are_real_io_objects(uri):
    with tffs.open(uri, "rb") as file:
        assert isinstance(file, io.BufferedReader)
        assert (file.name, file.mode, file.size, file.seekable()) == (uri, "rb", len(CONTENT), True)
        assert (file.read_at(300, 2), file.tell()) == (CONTENT[300:302], 0)
    with tffs.open(uri, "ab") as file:
        assert isinstance(file, io.BufferedWriter)
        assert (file.name, file.mode, file.tell()) == (uri, "ab", len(CONTENT))
        file.write(b"more")
    assert tffs.read_bytes(uri) == CONTENT + b"more"


def test_a_remote_writer_does_not_pass_for_a_local_one():
    """pandas 2 writes Parquet to the `name` of a BufferedWriter, if that is a string."""
    with tffs.open("memory://named", "w") as file:
        assert file.buffer.name == file.name == "memory://named"
        assert (isinstance(file.buffer.name, str), type(file.name)) == (False, str)


def test_text(uri):
    for mode in "wa":
        with tffs.open(uri, mode, encoding="utf-16", newline="\r\n") as file:
            assert file.mode == mode
            print("é😀", file=file)
    assert tffs.read_bytes(uri) == "é😀\r\né😀\r\n".encode("utf-16")
    with tffs.open(uri, encoding="utf-16") as file:
        assert (file.read(1), list(file)) == ("é", ["😀\n", "é😀\n"])


def test_a_detached_buffer_outlives_its_text(uri):
    with tffs.open(uri, "w").detach() as buffer:
        buffer.write(b"bytes")
    assert tffs.read_bytes(uri) == b"bytes"


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("w+", {}),
        ("rw", {}),
        ("wbt", {}),
        ("wb", {"encoding": "utf-8"}),
        ("w", {"encoding": "no such"}),
        ("w", {"newline": "x"}),
        ("w", {"colour": "red"}),
        ("rb", {"metadata": {}}),
    ],
)
def test_bad_arguments_leave_the_file_alone(uri, mode, options):
    with pytest.raises((ValueError, LookupError)):
        tffs.open(uri, mode, **options)
    assert tffs.read_bytes(uri) == CONTENT


def test_use_after_close_raises(uri):
    reader, writer = tffs.open(uri, "rb"), tffs.open(uri, "ab")
    for file in (reader, writer, reader, writer):
        file.close()
    for call in (
        reader.read,
        reader.tell,
        lambda: reader.read(1 << 20),
        lambda: reader.read_at(0, 1),
        lambda: reader.size,
        lambda: writer.write(b"x"),
        writer.sync,
        writer.tell,
        writer.__enter__,
    ):
        with pytest.raises(ValueError, match="closed"):
            call()


sizes = st.sampled_from([0, 1, 100, 16383, 16384, 16385, 70_000, len(CONTENT), 1 << 26])
steps = st.one_of(
    st.tuples(st.sampled_from(["read", "readline", "seek"]), sizes),
    st.tuples(st.just("read"), st.sampled_from([-1, None])),
    st.tuples(st.just("seek"), st.integers(-len(CONTENT), 9), st.just(io.SEEK_END)),
)


@pytest.fixture(scope="module")
def on_disk(tmp_path_factory):
    (path := tmp_path_factory.mktemp("files") / "f").write_bytes(CONTENT)
    tffs.write_bytes("memory://model", CONTENT)
    return path


@given(st.lists(steps, max_size=12))
def test_a_reader_behaves_as_bytesio_does(on_disk, steps):
    for uri in (on_disk, f"prim://{on_disk}", "memory://model"):
        with tffs.open(uri, "rb") as file, io.BytesIO(CONTENT) as model:
            for name, *arguments in steps:
                assert getattr(file, name)(*arguments) == getattr(model, name)(*arguments)
                assert file.tell() == model.tell()


@pytest.fixture
def sized():
    """A plugin whose readers know their size, with one file of 8 MiB."""
    plugin = Watched(MemoryPlugin())
    tffs.register("sized", lambda: plugin)
    tffs.write_bytes("sized://f", bytes(8 << 20))
    plugin.calls.clear()
    return plugin


@pytest.mark.parametrize("size", [1, 65536, 65537, 100_000, (1 << 20) + 5])
def test_a_seek_and_a_read_reach_the_plugin_as_one_read(sized, size):
    with tffs.open("sized://f", "rb") as file:
        file.seek(12345)
        assert len(file.read(size)) == size
    assert sized.calls[1:] == [("read", 12345, max(size, 65536))]


def test_a_whole_read_is_one_read(sized):
    with tffs.open("sized://f", "rb") as file:
        assert len(file.read()) == 8 << 20
    assert sized.counts()["read"] == 1


@pytest.mark.parametrize("scheme", ["", "prim://"])
@pytest.mark.parametrize("size", [-1, 8 << 20])
def test_a_large_read_is_not_copied(scheme, size, tmp_path):
    (tmp_path / "f").write_bytes(bytes(8 << 20))
    with tffs.open(f"{scheme}{tmp_path}/f", "rb") as file:
        tracemalloc.start()
        try:
            assert len(file.read(size)) == 8 << 20
            assert tracemalloc.get_traced_memory()[1] < 9 << 20
        finally:
            tracemalloc.stop()


def test_a_plugin_that_counts_bytes_it_never_wrote_shows_no_old_memory(tmp_path, monkeypatch):
    (tmp_path / "f").touch()
    monkeypatch.setattr(DiskReader, "read", lambda self, offset, buffer: len(buffer))
    with tffs.open(f"prim://{tmp_path}/f", "rb") as file:
        for _ in range(5):
            secret = os.urandom(100_000)
            del secret
            assert file.read_at(0, 60_000) + file.read(100_000) == bytes(160_000)


def test_a_reader_sees_a_file_grow(uri):
    with tffs.open(uri, "rb") as reader, tffs.open(uri, "ab") as writer:
        assert (reader.read(), reader.read()) == (CONTENT, b"")
        writer.write(b"more")
        writer.flush()
        assert reader.read(1 << 20) == b"more"


def test_a_close_that_races_a_read_waits_for_it_to_release_the_reader(tmp_path, monkeypatch):
    (tmp_path / "f").write_bytes(b"data")
    tffs.register("watched", lambda: plugin)
    plugin, results = Watched(Primitives()), []
    is_inside, may_leave, read = threading.Event(), threading.Event(), DiskReader.read
    monkeypatch.setattr(
        DiskReader, "read", lambda *args: is_inside.set() or (may_leave.wait() and read(*args))
    )
    file = tffs.open(f"watched://{tmp_path}/f", "rb")
    thread = threading.Thread(target=lambda: results.append(file.read_at(0, 4)))
    thread.start()
    is_inside.wait()
    file.close()
    still_open = plugin.open_files
    may_leave.set()
    thread.join()
    assert (still_open, plugin.open_files, results) == (1, 0, [b"data"])


def test_a_local_read_never_returns_the_bytes_of_a_reused_descriptor(tmp_path, monkeypatch):
    (tmp_path / "f").write_bytes(b"data")
    file, read = tffs.open(tmp_path / "f", "rb"), os.preadv

    def close_and_read(*args):
        file.close()
        with open(__file__, "rb"):
            return read(*args)

    monkeypatch.setattr(os, "preadv", close_and_read)
    with pytest.raises(ValueError, match="closed"):
        file.read_at(0, 4)


@pytest.mark.parametrize("mode", ["rb", "r", "ab", "a"])
def test_a_dropped_file_is_released(watched, tmp_path, mode):
    (tmp_path / "f").touch()
    file = tffs.open(f"watched://{tmp_path}/f", mode)
    assert watched.open_files == 1
    del file
    assert watched.open_files == 0
