"""What is timed. A workload says what is stored before, what it does, and what must come of it."""

import functools
import io
import random
from collections.abc import Callable
from dataclasses import dataclass, field

KIB, MIB = 1 << 10, 1 << 20
WORKLOADS = {}


@dataclass
class Workload:
    run: Callable
    """Given a filesystem and a folder."""
    before: dict = field(default_factory=dict)
    is_right: Callable = lambda result: True
    after: dict | None = None
    """The folder's content afterwards, if the workload changes it."""


def workload(title, *shapes, own_apis=True, table=WORKLOADS):
    def register(build):
        for shape in shapes:
            words = [_amount(value) for value in shape]
            table[title.format(*words)] = functools.partial(build, *shape), own_apis

    return register


class Size(int):
    pass


def _amount(value):
    if not isinstance(value, Size):
        return f"{value:,}"
    return f"{value // MIB} MiB" if value >= MIB else f"{value // KIB} KiB"


def kib(count):
    return Size(count * KIB)


def mib(count):
    return Size(count * MIB)


def noise(size, seed=0):
    block = random.Random(seed).randbytes(min(size, 1_000_003))
    return (block * (size // 1_000_003 + 1))[:size]


def many(count, size):
    return {f"f{i:05}": noise(size, i) for i in range(count)}


def same(pieces, expected):
    return [bytes(piece) for piece in pieces] == list(expected)


@workload("read {} whole", (mib(1),), (mib(12),), (mib(160),))
def read_whole(size):
    data = noise(size)
    return Workload(
        lambda fs, d: fs.cat_file(f"{d}/f"), {"f": data}, lambda got: bytes(got) == data
    )


@workload("stream {} in reads of {}", (mib(24), kib(64)), (mib(160), mib(1)))
def read_streamed(size, step):
    data = noise(size)

    def run(fs, folder):
        with fs.open(f"{folder}/f", "rb") as file:
            # A sample of each piece is kept, since keeping all would measure the allocator.
            return [(len(p), bytes(p[:64])) for p in (file.read(step) for _ in range(size // step))]

    expected = [(step, data[at : at + 64]) for at in range(0, size, step)]
    return Workload(run, {"f": data}, expected.__eq__)


@workload("write {} whole", (mib(12),), (mib(160),))
def write_whole(size):
    data = noise(size)
    return Workload(lambda fs, d: fs.pipe_file(f"{d}/f", data), after={"f": data})


@workload("write {} in pieces of {}", (mib(24), kib(64)), (mib(160), mib(1)))
def write_streamed(size, step):
    piece = noise(step)

    def run(fs, folder):
        with fs.open(f"{folder}/f", "wb") as file:
            for _ in range(size // step):
                file.write(piece)

    return Workload(run, after={"f": piece * (size // step)})


@workload("open and read {} files of {}", (30, kib(4)), (12, kib(400)))
def read_one_by_one(count, size):
    files = many(count, size)

    def read(fs, path):
        with fs.open(path, "rb") as file:
            return file.read()

    run = lambda fs, d: [read(fs, f"{d}/{name}") for name in files]  # noqa: E731
    return Workload(run, files, lambda got: same(got, files.values()))


@workload("open and write {} files of {}", (30, kib(4)), (12, kib(400)))
def write_one_by_one(count, size):
    files = many(count, size)

    def run(fs, folder):
        for name, data in files.items():
            with fs.open(f"{folder}/{name}", "wb") as file:
                file.write(data)

    return Workload(run, after=files)


@workload("read {} files of {} in bulk", (600, kib(4)), (80, kib(400)))
def read_in_bulk(count, size):
    files = many(count, size)

    def run(fs, folder):
        return fs.cat([f"{folder}/{name}" for name in files])

    return Workload(run, files, lambda got: same((got[k] for k in sorted(got)), files.values()))


@workload("write {} files of {} in bulk", (300, kib(4)), (80, kib(400)))
def write_in_bulk(count, size):
    files = many(count, size)
    return Workload(lambda fs, d: fs.pipe({f"{d}/{n}": b for n, b in files.items()}), after=files)


@workload("{} scattered ranges of {}", (20, kib(200)), (300, kib(4)))
def scattered_ranges(count, size):
    data = noise(96 * MIB)
    starts = random.Random(1).sample(range(len(data) - size), count)
    ends = [start + size for start in starts]
    expected = [data[start : start + size] for start in starts]
    run = lambda fs, d: fs.cat_ranges([f"{d}/f"] * count, starts, ends)  # noqa: E731
    return Workload(run, {"f": data}, lambda got: same(got, expected))


@workload("Parquet: 3 of 20 columns, {} rows", (50_000,), (600_000,), own_apis=False)
def parquet_columns(rows):
    return column_reads(20, rows, rows // 5, (2, 9, 17))


def column_reads(count, rows, rows_per_group, wanted):
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.table({f"c{i}": np.random.default_rng(i).random(rows) for i in range(count)})
    pq.write_table(
        table, stored := io.BytesIO(), row_group_size=rows_per_group, use_dictionary=False
    )
    columns = [f"c{i}" for i in wanted]
    run = lambda fs, d: pq.read_table(f"{d}/f.parquet", columns=columns, filesystem=fs)  # noqa: E731
    return Workload(run, {"f.parquet": stored.getvalue()}, table.select(columns).equals)


@workload("zarr: read {} chunks of {}", (200, kib(32)), (24, mib(3)), own_apis=False)
def zarr_chunks(count, size):
    import numpy as np
    import zarr

    values, stored = np.frombuffer(noise(count * size), "u1"), {}
    zarr.create_array(stored, data=values, chunks=(int(size),), compressors=None)

    def run(fs, folder):
        store = zarr.storage.FsspecStore.from_mapper(fs.get_mapper(folder), read_only=True)
        return zarr.open_array(store, mode="r", zarr_format=3)[:]

    files = {name: buffer.to_bytes() for name, buffer in stored.items()}
    return Workload(run, files, lambda got: np.array_equal(got, values))


def tree(folders, each):
    return {f"y{i // 10}/m{i % 10}/part-{j:04}": b"x" for i in range(folders) for j in range(each)}


def names_are(expected):
    return lambda got: sorted(path.split("/", 2)[2] for path in got) == sorted(expected)


@workload("find {} keys in one folder", (400,), (9000,))
def find_flat(count):
    files = many(count, 1)
    return Workload(lambda fs, d: fs.find(d), files, names_are(files))


@workload("find {} folders of {} keys", (20, 20), (90, 100))
def find_nested(folders, each):
    files = tree(folders, each)
    return Workload(lambda fs, d: fs.find(d), files, names_are(files))


@workload("selective glob, {} folders of {} keys", (20, 20), (90, 100), own_apis=False)
def selective_glob(folders, each):
    files = tree(folders, each)
    expected = [name for name in files if "/m3/part-001" in name]
    return Workload(lambda fs, d: fs.glob(f"{d}/y*/m3/part-001*"), files, names_are(expected))


@workload("copy a tree, {} folders of {} keys", (4, 10), (20, 20), own_apis=False)
def copy_tree(folders, each):
    old = {f"old/{name}": data for name, data in tree(folders, each).items()}
    new = {f"new/{name}": data for name, data in tree(folders, each).items()}
    return Workload(
        lambda fs, d: fs.copy(f"{d}/old", f"{d}/new", recursive=True), old, after=old | new
    )


@workload("delete a tree, {} folders of {} keys", (4, 10), (20, 60))
def delete_tree(folders, each):
    files = {f"old/{name}": data for name, data in tree(folders, each).items()}
    return Workload(lambda fs, d: fs.rm(f"{d}/old", recursive=True), files, after={})


@workload("append {} times to {}", (8, kib(50)), (2, mib(40)), own_apis=False)
def append(times, size):
    old, line = noise(size), noise(1000, 1)

    def run(fs, folder):
        for _ in range(times):
            with fs.open(f"{folder}/f", "ab") as file:
                file.write(line)

    return Workload(run, {"f": old}, after={"f": old + line * times})


@workload("sync {} times, {} each", (12, kib(2)), (8, mib(2)), own_apis=False)
def repeated_sync(times, size):
    piece = noise(size)

    def run(fs, folder):
        """Peers have no sync: to publish, they close and open again."""
        file = fs.open(f"{folder}/f", "wb")
        for left in reversed(range(times)):
            file.write(piece)
            if hasattr(file, "sync"):
                file.sync()
            elif left:
                file.close()
                file = fs.open(f"{folder}/f", "ab")
        file.close()

    return Workload(run, after={"f": piece * times})
