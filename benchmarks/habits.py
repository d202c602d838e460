"""Other things that programs do, some of them slow in tffs. They count in no headline mean."""

import functools
import io
import random

from benchmarks.workloads import (
    MIB,
    Workload,
    column_reads,
    kib,
    many,
    mib,
    names_are,
    noise,
    same,
    tree,
    workload,
)

HABITS = {}
habit = functools.partial(workload, own_apis=False, table=HABITS)
_SIZE = 96 * MIB


def reading(offsets, step):
    data = noise(_SIZE)

    def run(fs, folder):
        with fs.open(f"{folder}/f", "rb") as file:
            return [(file.seek(offset), file.read(step))[1] for offset in offsets]

    expected = [data[offset : offset + step] for offset in offsets]
    return Workload(run, {"f": data}, lambda got: same(got, expected))


@habit("read a header of {}", (kib(1),))
def header(size):
    return reading([0], size)


@habit("seek to {} places, and read {} in pieces at each", (3, mib(3)), (10, kib(400)))
def records(count, size):
    starts = random.Random(1).sample(range(_SIZE - size), count)
    return reading([start + done for start in starts for done in range(0, size, kib(8))], kib(8))


@habit("take turns between {} streams of {} in one file", (2, mib(2)), (3, mib(8)))
def turns(count, size):
    starts, step = range(MIB, _SIZE, _SIZE // count), size // 32
    return reading([start + done for done in range(0, size, step) for start in starts], step)


@habit("{} ranges from each of {} files", (3, 40))
def ranges_of_many(each, count):
    files = many(count, each * kib(100))
    wanted = [(name, index * kib(100)) for name in files for index in range(each)]
    starts, ends = [at for _, at in wanted], [at + 500 for _, at in wanted]
    expected = [files[name][at : at + 500] for name, at in wanted]
    return Workload(
        lambda fs, d: fs.cat_ranges([f"{d}/{name}" for name, _ in wanted], starts, ends),
        files,
        lambda got: same(got, expected),
    )


@habit("{} ranges of {} from one file", (8, mib(3)))
def long_ranges(count, size):
    data, starts = noise(_SIZE), random.Random(1).sample(range(_SIZE - size), count)
    ends = [start + size for start in starts]
    return Workload(
        lambda fs, d: fs.cat_ranges([f"{d}/f"] * count, starts, ends),
        {"f": data},
        lambda got: same(got, (data[start : start + size] for start in starts)),
    )


@habit("glob through {} folders of {} keys", (220, 2))
def partitions(folders, each):
    files = tree(folders, each)
    return Workload(lambda fs, d: fs.glob(f"{d}/*/*/part-*"), files, names_are(files))


@habit("exists, for {} missing files", (20,))
def missing(count):
    return Workload(
        lambda fs, d: [fs.exists(f"{d}/missing-{index}") for index in range(count)],
        many(1, 1),
        lambda got: got == [False] * count,
    )


@habit("ls, then info of each of {} files", (20,))
def listed_then_asked(count):
    return Workload(
        lambda fs, d: [fs.info(name)["size"] for name in fs.ls(d, detail=False)],
        many(count, 7),
        lambda got: got == [7] * count,
    )


@habit("rm of {} files, one by one", (10,))
def remove_each(count):
    files = many(count, 1)
    return Workload(lambda fs, d: [fs.rm(f"{d}/{name}") for name in files], files, after={})


@habit("Parquet: a dataset of {} small files", (30,))
def dataset(count):
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.table({"n": range(1000)})
    pq.write_table(table, stored := io.BytesIO())
    return Workload(
        lambda fs, d: pq.read_table(d, filesystem=fs),
        {f"{index}.parquet": stored.getvalue() for index in range(count)},
        pa.concat_tables([table] * count).equals,
    )


@habit("Parquet: {} of {} columns, in {} row groups", (25, 200, 3), (6, 30, 30))
def wide_table(wanted, count, groups):
    rows = _SIZE // 8 // count
    return column_reads(count, rows, rows // groups + 1, range(1, count, count // wanted))
