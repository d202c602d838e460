import asyncio
import gzip
import io
import pickle
import random
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import fsspec
import numpy as np
import pytest
from fsspec.implementations.dirfs import DirFileSystem

DATA = bytes(range(256)) * 4
BOUNDS = [None, 0, 5, 2000, -5, -2000]


@pytest.fixture
def path(fs, root):
    fs.pipe(f"{root}/file", DATA)
    return f"{root}/file"


class Boom(Exception):
    pass


def test_ranges_are_slices(fs, path):
    spans = [(start, end) for start in BOUNDS for end in BOUNDS]
    expected = [DATA[start:end] for start, end in spans]
    assert [fs.cat_file(path, start, end) for start, end in spans] == expected
    assert fs.cat_ranges([path] * len(spans), *zip(*spans, strict=True)) == expected
    assert (fs.head(path, 3), fs.tail(path, 3), fs.tail(path, 0)) == (DATA[:3], DATA[-3:], b"")


def test_cat_ranges_keeps_order_and_errors_apart(fs, path):
    paths = [path, f"{path}-missing", path]
    first, error, last = fs.cat_ranges(paths, np.array([9, 0, 1]), 10)
    assert (first, type(error), last) == (DATA[9:10], FileNotFoundError, DATA[1:10])
    with pytest.raises(FileNotFoundError):
        fs.cat_ranges(paths, 0, 1, on_error="raise")
    with pytest.raises(ValueError):
        fs.cat_ranges(paths, [0], [1])


def test_cat_of_many(fs, root, path):
    missing = f"{root}/missing"
    assert fs.cat([path]) == fs.cat(f"{root}/f*") == fs.cat(root, recursive=True) == {path: DATA}
    assert fs.cat([path, missing], on_error="omit") == {path: DATA}
    assert isinstance(fs.cat([path, missing], on_error="return")[missing], FileNotFoundError)
    with pytest.raises(FileNotFoundError):
        fs.cat([path, missing])


def test_an_open_file_is_what_clients_expect(fs, path):
    with fs.open(path, block_size=10, cache_type="readahead") as file:
        assert (file.size, file.path, file.fs, file.details["size"]) == (1024, path, fs, 1024)
        file.seek(-24, io.SEEK_END)
        with pickle.loads(pickle.dumps(file)) as twin:
            assert twin.read() == DATA[-24:]
        assert file.readinto(buffer := bytearray(4)) == 4
        assert buffer == DATA[1000:1004]
    assert fs.read_block(path, 3, 4) == DATA[3:7]


def test_a_writer_is_what_clients_expect(fs, root):
    with fs.open(f"{root}/new/file", "wb") as file:
        assert file.write(np.arange(3, dtype="u2").data) == file.tell() == 6
        file.flush()
        with pytest.raises(TypeError):
            pickle.dumps(file)
    file.close()
    assert fs.cat(f"{root}/new/file") == b"\0\0\1\0\2\0"


def test_bad_arguments_leave_the_file_alone(fs, path):
    bad = [{"encoding": "nonsense"}, {"compression": "nonsense"}, {"nonsense": 1}, {"mode": "rwb"}]
    for arguments in bad:
        with pytest.raises((LookupError, ValueError)):
            fs.open(path, **{"mode": "w", **arguments})
    with pytest.raises(TypeError):
        fs.pipe(path, "text")
    with pytest.raises(io.UnsupportedOperation, match="version_id"):
        fs.open(path, version_id="1")
    with pytest.raises(ValueError, match="null"):
        fs.rm(path + "\0")
    assert fs.cat(path) == DATA


@pytest.mark.parametrize("mode", ["wb", "wt"])
def test_compression(fs, root, options, mode):
    data = "é" if mode == "wt" else "é".encode()
    with fs.open(f"{root}/a.gz", mode, compression="infer") as file:
        file.write(data)
    with fsspec.open(fs.unstrip_protocol(f"{root}/b.gz"), mode, "gzip", **options) as other:
        other.write(data)
    for name in "a.gz", "b.gz":
        assert gzip.decompress(fs.cat(f"{root}/{name}")) == "é".encode()
    assert fs.read_text(f"{root}/a.gz", compression="gzip") == "é"


@pytest.mark.parametrize("scheme", ["s3", "gs"])
@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("mode", ["wb", "w"])
def test_an_exception_keeps_the_old_object(fs, path, options, mode, compression):
    url = fs.unstrip_protocol(path)
    for opened in [
        lambda: fs.open(path, mode, compression=compression),
        lambda: fsspec.open(url, mode, compression, **options),
    ]:
        with pytest.raises(Boom), opened() as file:
            file.write(b"half" if mode == "wb" else "half")
            file.flush()
            raise Boom
        del file
        assert fs.cat(path) == DATA


@pytest.mark.parametrize("cache", ["simplecache", "filecache", "blockcache"])
def test_caches_in_a_chain(fs, path, options, tmp_path, cache):
    chain = {fs.protocol[0]: options, cache: {"cache_storage": str(tmp_path / "cache")}}
    for _ in range(2):
        with fsspec.open(f"{cache}::{fs.unstrip_protocol(path)}", **chain) as file:
            assert file.read() == DATA
    assert DATA in [cached.read_bytes() for cached in (tmp_path / "cache").iterdir()]


@pytest.mark.parametrize("cache", ["simplecache", "filecache"])
def test_ranges_are_awaited_through_a_cache(fs, path, options, tmp_path, cache):
    twin = type(fs)(asynchronous=True, **options)
    cached = fsspec.filesystem(cache, fs=twin, cache_storage=str(tmp_path / "cache"))
    ranges = asyncio.run(cached._cat_ranges([path, path], [1, 7], [3, 8]))
    assert ranges == [DATA[1:3], DATA[7:8]]


def test_a_tree_is_awaited_through_a_dirfs(fs, root, options):
    fs.pipe({f"{root}/{name}": b"" for name in ["top/a", "top/in/b", "top/out/c"]})
    below = DirFileSystem(root, type(fs)(asynchronous=True, **options), asynchronous=True)

    async def work():
        walked = []
        async for top, folders, files in below._walk("top"):
            walked.append((top, list(files)))
            folders[:] = [name for name in folders if name != "out"]
        return walked, await below._expand_path("top/*", withdirs=False)

    assert asyncio.run(work()) == ([("top", ["a"]), ("top/in", ["b"])], ["top/a"])


def test_len_is_the_size_wherever_the_file_is(fs, path):
    with fs.open(path) as file:
        file.seek(5)
        assert (file.len, file.tell()) == (len(DATA), 5)


def test_writing_through_a_cache_and_reading_an_archive(fs, root, scheme, options):
    url = fs.unstrip_protocol(f"{root}/a.zip")
    with (
        fsspec.open(f"simplecache::{url}", "wb", **{fs.protocol[0]: options}) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        archive.writestr("inner", DATA)
    with fsspec.open(f"zip://inner::{url}", **{fs.protocol[0]: options}) as file:
        assert file.read() == DATA
    with fsspec.open(f"zip://inner::tffs::{scheme}://{root}/a.zip", **{scheme: options}) as file:
        assert file.read() == DATA


def test_mapper(fs, root):
    mapper = fs.get_mapper(f"{root}/map", create=True, check=True)
    mapper["a/b"] = b"1"
    mapper.setitems({"c": b"2", "d[1]": b"3"})
    assert dict(pickle.loads(pickle.dumps(mapper))) == {"a/b": b"1", "c": b"2", "d[1]": b"3"}
    assert mapper.getitems(["c", "z"], on_error="omit") == {"c": b"2"}
    del mapper["c"]
    assert "c" not in mapper and "a" not in mapper
    with pytest.raises(KeyError):
        mapper["a"]
    mapper.clear()
    assert not mapper


def test_an_asynchronous_filesystem_has_both_kinds_of_call(fs, path, options):
    twin = type(fs)(asynchronous=True, **options)

    async def work():
        with pytest.raises(FileNotFoundError):
            await twin._info(f"{path}-missing")
        return await asyncio.gather(*(twin._cat_file(path, start=i, end=i + 1) for i in range(3)))

    assert asyncio.run(work()) == [b"\0", b"\1", b"\2"]
    assert twin.cat(path) == DATA


@pytest.mark.parametrize("scheme", ["file"])
def test_a_local_file_opens_for_update(fs, path):
    with fs.open(path, "r+b") as file:
        file.seek(1)
        file.write(b"!")
    assert fs.cat(path) == DATA[:1] + b"!" + DATA[2:]


def test_readuntil(fs, root):
    records = [b"a<>", b"<>", b"b" * ((1 << 20) - 6) + b"<>", b"c<"]  # One end spans two buffers.
    fs.pipe(path := f"{root}/records", b"".join(records))
    with fs.open(path) as file:
        assert list(iter(lambda: file.readuntil(b"<>"), b"")) == records


def test_threads_that_seek_and_read_with_no_lock_get_their_own_bytes(fs, root):
    fs.pipe_file(f"{root}/f", data := random.Random(0).randbytes(3_000_000))

    def wander(seed):
        choose = random.Random(seed)
        for _ in range(30):
            offset, size = choose.randrange(len(data)), choose.choice([10, 70_000])
            file.seek(offset)
            assert file.read(size) == data[offset : offset + size]

    with fs.open(f"{root}/f") as file, ThreadPoolExecutor(4) as threads:
        with file._in_use:  # The seeks overlap from the start, whatever the machine's load.
            wanderers = threads.map(wander, range(4))
            while not file._is_shared:
                time.sleep(0.001)
        list(wanderers)
        file.seek(5)
        assert [file.read(2), file.read(2), file.tell()] == [data[5:7], data[7:9], 9]
        file.seek(5)
        assert file.readinto(bytearray(2)) == 2
        assert file.read(2) == data[7:9]
        file.seek(-3, 2)
        assert file.read() == data[-3:]


def test_threads_that_take_turns_share_one_position(fs, root):
    fs.pipe_file(f"{root}/f", b"0123456789")
    with fs.open(f"{root}/f") as file, ThreadPoolExecutor(1) as other:
        file.seek(2)
        other.submit(file.seek, 5).result()
        assert [file.read(1), other.submit(file.read, 1).result()] == [b"5", b"6"]
