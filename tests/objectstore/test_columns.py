import contextlib
import io
import random
import threading
import weakref

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.relay import Reply
from support.stores import MIB, fetched, noise, settle

from tffs.plugins.objectstore.reading import columns, forecast, parquet, scan
from tffs.plugins.objectstore.reading.download import Download
from tffs.plugins.objectstore.reading.forecast import Forecast
from tffs.plugins.objectstore.reading.opening import FIRST_BLOCK
from tffs.plugins.objectstore.reading.runs import MIN_BLOCK

pytestmark = pytest.mark.usefixtures("far_away")


@pytest.fixture(params=["minio", "gcs"])
def store(request):
    """moto is slow at ranges, and these plans do not depend on the server."""
    return request.getfixturevalue(request.param)


def stored(table, **options):
    pq.write_table(table, stream := io.BytesIO(), **options)
    return stream.getvalue()


def numbers(count, rows):
    return pa.table({f"c{i}": np.random.default_rng(i).random(rows) for i in range(count)})


def footer_start(data):
    return len(data) - 8 - int.from_bytes(data[-8:-4], "little")


def spans_by_pyarrow(data):
    def span(chunk):
        start = chunk.dictionary_page_offset or chunk.data_page_offset
        return start, start + chunk.total_compressed_size

    metadata = pq.read_metadata(pa.BufferReader(data))
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return [[span(group.column(i)) for i in range(group.num_columns)] for group in groups]


TABLE = numbers(12, 160_000)
DATA = stored(TABLE, row_group_size=10_000, use_dictionary=False)
SPANS = spans_by_pyarrow(DATA)


@pytest.fixture(autouse=True)
def too_large_to_fetch_whole(monkeypatch):
    monkeypatch.setattr(Forecast, "wants_all", False)


@pytest.fixture
def waits(monkeypatch):
    """The offsets of the reads that had not been fetched ahead."""
    offsets, fill = [], Download.fill

    def noting(download, offset, *rest, **options):
        offsets.append(offset)
        return fill(download, offset, *rest, **options)

    monkeypatch.setattr(Download, "fill", noting)
    return offsets


def read_spans(store, data, spans, hook=None, name="f"):
    """The requests that it takes. Each read comes after all that the last one started."""
    store.put(name, data)
    with store.watching(hook) as requests, store.fs.open(store / name, "rb") as file:
        for start, end in spans:
            file.seek(start)
            assert file.read(end - start) == data[start:end]
            settle()
    return requests


def held(file):
    columns = file._reader._reader._columns
    return sum(block.end - block.start for block in columns._likely + columns._possible)


def test_the_columns_of_two_row_groups_are_fetched_ahead_in_the_rest(store, waits):
    spans = [group[column] for group in SPANS[2:] for column in (1, 2, 7)]
    requests = read_spans(store, DATA, spans)
    assert len(waits) <= 5
    assert fetched(requests) < FIRST_BLOCK + 1.1 * sum(end - start for start, end in spans)


@pytest.mark.parametrize("groups", [[5], [3, 7, 12]], ids=["one", "scattered"])
def test_row_groups_that_do_not_follow_one_another_bring_no_others(store, groups):
    spans = [SPANS[group][column] for group in groups for column in (1, 6)]
    assert len(read_spans(store, DATA, spans)) == 2 + len(spans)  # With the head and the footer.


def test_no_more_is_fetched_ahead_than_was_read(store):
    assert len(read_spans(store, DATA, [group[1] for group in SPANS[2:6]])) == 2 + 4 + 3


def test_a_scan_from_the_first_row_group_waits_only_for_that_one(store, waits):
    spans = [group[column] for group in SPANS for column in (3, 8)]
    read_spans(store, DATA, spans, name="f.parquet")
    assert not {start for start, _ in spans[2:]} & set(waits)


def test_a_column_that_overtakes_its_row_group_is_fetched_in_all(store, waits):
    order = [(0, 3), (1, 3), (2, 8), (0, 8), (1, 8), (2, 3), (3, 8), (3, 3)]
    read_spans(store, DATA, [SPANS[group][column] for group, column in order], name="f.parquet")
    assert waits == [SPANS[2][8][0]]  # The first row group lies in the head.


def test_a_row_group_after_a_gap_waits_only_for_its_first_column(store, waits):
    spans = [SPANS[group][column] for group in (3, 7, 12) for column in (1, 6)]
    read_spans(store, DATA, spans, name="f.parquet")
    assert waits == [start for start, _ in spans[:3] + spans[4:5]]


def test_many_columns_bring_those_between_them_in_the_first_row_group_only(store, waits):
    data = stored(numbers(60, 60_000), row_group_size=10_000, use_dictionary=False)
    groups = spans_by_pyarrow(data)
    spans = [span for group in (groups[2], groups[4]) for span in group[::5]]
    requests = read_spans(store, data, spans, name="f.parquet")
    assert waits == [start for start, _ in spans[:3] + spans[12:13]]
    ranges = [request for request in requests if "=-" not in request.headers["range"]]
    assert fetched(ranges) < FIRST_BLOCK + (60 + 12) * 81_000


def test_columns_that_lie_far_apart_bring_none_between_them(store, far_away):
    far_away._rate = 2e6
    spans = SPANS[5][::5]
    assert len(read_spans(store, DATA, spans, name="f.parquet")) == 2 + len(spans)


NARROW = stored(numbers(5, 360_000), row_group_size=9_000, use_dictionary=False)
NARROW_SPANS = spans_by_pyarrow(NARROW)


def test_shuffled_row_groups_may_wait_long_for_the_layout(store, monkeypatch):
    footer = len(NARROW) - footer_start(NARROW)
    monkeypatch.setattr(parquet, "_BYTES_PER_READ", footer // 10)
    spans = [NARROW_SPANS[group][1] for group in (38, *range(35, 4, -3))]
    assert len(read_spans(store, NARROW, spans, name="f.parquet")) == 2 + len(spans)


def test_a_lookup_after_a_scan_of_another_column_brings_no_other_row_groups(store):
    keys = [group[0] for group in NARROW_SPANS[:30]]
    requests = read_spans(store, NARROW, [*keys, NARROW_SPANS[25][2]], name="f.parquet")
    ranges = {request.headers["range"] for request in requests}
    third = [group[2] for group in NARROW_SPANS]
    assert [span for span in third if f"bytes={span[0]}-{span[1] - 1}" in ranges] == [third[25]]


def test_row_groups_that_are_skipped_time_after_time_are_no_longer_fetched(store, monkeypatch):
    monkeypatch.setattr(scan, "_BYTES_ON_TRUST", 400_000)
    spans = [group[1] for group in NARROW_SPANS[::4]]
    assert len(read_spans(store, NARROW, spans, name="f.parquet")) < 2 + len(spans) + 15


def test_a_second_pass_is_fetched_ahead_like_the_first(store, waits):
    spans = [group[column] for group in SPANS for column in (3, 8)]
    read_spans(store, DATA, spans * 2, name="f.parquet")
    assert not {start for start, _ in spans[2:]} & set(waits)


def test_the_first_row_group_alone_brings_at_most_eight_more(store):
    assert len(read_spans(store, DATA, [SPANS[0][3]], name="f.parquet")) == 2 + 8


def test_a_wide_first_row_group_brings_at_most_eight_mib_more(store):
    requests = read_spans(store, DATA, [(SPANS[0][0][0], SPANS[2][-1][1])], name="f.parquet")
    ranges = [request for request in requests if "=-" not in request.headers["range"]]
    assert fetched(ranges) < SPANS[2][-1][1] + 8 * MIB


def test_a_stream_that_skips_the_magic_is_not_taken_for_a_scan_of_columns(store):
    stream = [(at, at + MIB) for at in range(4, len(DATA), MIB)]
    requests = read_spans(store, DATA, stream, name="f.parquet")
    assert fetched(r for r in requests if "=-" not in r.headers["range"]) < len(DATA) + MIB


@pytest.mark.parametrize("name", ["f.parquet", "f.zip"])
def test_a_footer_comes_with_the_head(store, name):
    store.put(name, DATA)
    with store.fs.open(store / name, "rb") as file:
        settle()
        with store.watching() as requests:
            assert file.read_at(len(DATA) - 60_000, 70_000) == DATA[-60_000:]
    assert requests == []


def glance(store, name):
    with store.fs.open(store / name, "rb") as file:
        return pq.read_metadata(file)


def test_a_long_footer_comes_whole_with_the_next_head(store):
    data = stored(numbers(100, 12_000), row_group_size=500, use_dictionary=False)
    counts = []
    for name, content in ("a.parquet", data), ("b.parquet", data), ("c.parquet", DATA):
        store.put(name, content)
        with store.watching() as requests:
            assert glance(store, name).equals(pq.read_metadata(pa.BufferReader(content)))
            settle()
        counts.append(len(requests))
    assert counts[0] > 2 == counts[1] == counts[2]


SMALL = stored(numbers(12, 40_000), use_dictionary=False)


def test_a_small_file_comes_whole_when_it_is_opened_again_after_its_footer(store):
    store.put("f.parquet", SMALL)
    glance(store, "f.parquet")
    with store.fs.open(store / "f.parquet", "rb") as file:
        settle()
        with store.watching() as requests:
            for start, end in reversed(spans_by_pyarrow(SMALL)[0]):
                assert file.read_at(start, end - start) == SMALL[start:end]
    assert requests == []
    with store.watching() as requests:  # That open was for more than a footer.
        glance(store, "f.parquet")
        settle()
    assert len(requests) == 2


def test_a_file_that_fits_in_the_head_needs_no_other_request_to_succeed(store):
    """So one that is overwritten often can always be read."""
    store.put("f.parquet", data := stored(numbers(12, 9000), use_dictionary=False))

    def only_the_head(request, forward):
        is_head = request.headers["range"] == f"bytes=0-{FIRST_BLOCK - 1}"
        return forward(request) if is_head else Reply(403)

    with store.watching(only_the_head):
        for _ in range(2):
            with store.fs.open(store / "f.parquet", "rb") as file:
                assert (file.read_at(len(data) - 8, 8), file.read()) == (data[-8:], data)
        settle()


@pytest.mark.parametrize(("content", "second"), [(SMALL, "g"), (DATA, "f")], ids=["other", "large"])
def test_other_files_and_large_ones_do_not(store, content, second):
    for name in "fg":
        store.put(f"{name}.parquet", content)
    with store.watching() as requests:
        for name in "f", second:
            glance(store, f"{name}.parquet")
            settle()
    assert len(requests) == 4


@pytest.mark.parametrize("size", [0, 10, 2 * MIB, len(SMALL), len(SMALL) + 1, None])
def test_a_file_that_changes_between_two_opens_is_read_as_it_is_now(store, size):
    store.put("f.parquet", SMALL)
    glance(store, "f.parquet")
    if size is None:
        store.fs.remove(store / "f.parquet")
        with pytest.raises(FileNotFoundError):
            store.fs.open(store / "f.parquet", "rb")
        return
    store.put("f.parquet", noise(size))
    with store.fs.open(store / "f.parquet", "rb") as file:
        assert file.read() == noise(size)


@pytest.mark.parametrize("size", [0, 10, FIRST_BLOCK, FIRST_BLOCK + 1, 2 * MIB])
@pytest.mark.parametrize("fault", ["refused", "older"])
def test_a_footer_that_fails_or_is_of_another_version_is_not_used(store, size, fault):
    store.put("f.parquet", bytes(size))
    has_tail = threading.Event()

    def tail_first(request, forward):
        if not request.headers["range"].startswith("bytes=-"):
            has_tail.wait(20)
            return forward(request)
        reply = forward(request) if fault == "older" else Reply(403)
        store.put("f.parquet", DATA[:size])
        has_tail.set()
        return reply

    with store.watching(tail_first), store.fs.open(store / "f.parquet", "rb") as file:
        assert file.read_at(max(size - 100, 0), 100) == DATA[:size][-100:]
    assert has_tail.is_set()


def test_a_look_at_all_columns_does_not_bring_them_all_from_then_on(store):
    spans = [(SPANS[5][0][0], SPANS[5][-1][1]), *(group[3] for group in SPANS[2:])]
    assert fetched(read_spans(store, DATA, spans)) < FIRST_BLOCK + 4 * MIB


def test_what_is_held_is_bounded_and_ends_with_the_file(store, monkeypatch):
    monkeypatch.setattr(scan, "WINDOW", 250_000)
    monkeypatch.setattr(columns, "MAX_AHEAD", 500_000)
    store.put("f", DATA)
    most = 0
    with store.fs.open(store / "f", "rb") as file:
        for column, first in (1, 2), (6, 7), (10, 11), (3, 1), (8, 6):  # Each leaves some unread.
            for start, end in (group[column] for group in SPANS[first : first + 3]):
                assert file.read_at(start, end - start) == DATA[start:end]
                settle()
                most = max(most, held(file))
            assert column != 1 or 150_000 < held(file) < 250_000
        last = weakref.ref(file._reader._reader._columns)
    assert 400_000 < most <= 500_000
    assert last() is None


def test_closing_stops_what_waits_for_a_lane(store, far_away, monkeypatch):
    monkeypatch.setattr(far_away, "lanes", lanes := threading.Semaphore(0))
    store.put("f", DATA)
    with store.watching() as requests:
        with store.fs.open(store / "f", "rb") as file:
            for start, end in SPANS[2][1], SPANS[3][1]:
                settle()
                file.read_at(start, end - start)
            assert held(file)
        lanes.release()
        settle()
    assert len(requests) == 2 + 2


def test_long_chunks_are_fetched_ahead_in_pieces(store, monkeypatch):
    monkeypatch.setattr(columns, "LARGE_PIECE", 30_000)
    assert len(read_spans(store, DATA, [group[1] for group in SPANS[2:4]])) == 2 + 2 + 3


def test_a_stream_and_other_formats_cost_no_request_for_a_footer(store):
    stream = [(at, at + 3 * MIB) for at in range(0, len(DATA), 3 * MIB)]
    assert fetched(read_spans(store, DATA, stream)) == len(DATA)
    spans = [group[1] for group in SPANS[2:6]]
    assert len(read_spans(store, noise(len(DATA)), spans)) == 1 + len(spans)


def test_a_long_footer_is_decoded_only_for_a_long_read(store, monkeypatch):
    monkeypatch.setattr(forecast, "FIRST_RECORD", 0)  # It would hold some of these chunks.
    data = stored(numbers(100, 12_000), row_group_size=500, use_dictionary=False)
    spans = [group[7] for group in spans_by_pyarrow(data)[3:]]
    assert len(data) - footer_start(data) > 200_000
    assert len(read_spans(store, data, spans[:2])) == 2 + 2
    requests = read_spans(store, data, spans[:12])
    assert len(requests) == 3 + len(spans)
    # The chunks are shorter than a file's buffer, which must not make their neighbours wanted.
    assert fetched(requests) < FIRST_BLOCK + 300_000 + len(spans) * MIN_BLOCK


@pytest.mark.parametrize("names", [["c1", "c5"], ["c0", "c11"], None])
@pytest.mark.parametrize("name", ["f", "f.parquet"])
def test_pyarrow_reads_what_was_written(store, name, names):
    store.put(name, DATA)
    with store.fs.open(store / name, "rb") as file:
        assert pq.read_table(file, columns=names).equals(TABLE.select(names or TABLE.column_names))


def test_chunks_that_fail_to_come_ahead_are_asked_for_again(store):
    refused = {f"bytes={group[1][0]}-{group[1][1] - 1}" for group in SPANS[6:9]}

    def refuse_once(request, forward):
        if request.headers["range"] not in refused:
            return forward(request)
        refused.remove(request.headers["range"])
        return Reply(403)

    read_spans(store, DATA, [group[1] for group in SPANS[2:]], refuse_once)
    assert not refused


@pytest.mark.parametrize(
    "ending",
    [b"PARE", b"\xff\xff\xff\x7fPAR1", b"\0\0\0\0PAR1", b"\x1c" * 9000 + b"\x28\x23\0\0PAR1"],
    ids=["encrypted", "too long", "empty", "too deep"],
)
def test_a_footer_that_is_of_no_use_changes_nothing(store, ending):
    spans = [group[1] for group in SPANS[2:6]]
    assert len(read_spans(store, DATA + ending, spans)) == 2 + len(spans)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_dictionary": False, "compression": "zstd", "write_page_index": True},
        {"version": "1.0", "write_statistics": False, "row_group_size": 7},
        {"data_page_version": "2.0", "sorting_columns": [pq.SortingColumn(0, descending=True)]},
    ],
)
def test_the_layout_is_the_one_that_pyarrow_finds(options):
    rows = [{"n": -i, "s": "é" * i, "x": {"f": i / 3, "l": [i % 2 == 0, None]}} for i in range(300)]
    data = stored(pa.Table.from_pylist(rows), **{"row_group_size": 120, **options})
    layout = parquet.chunks(data[footer_start(data) : -8], footer_start(data))
    assert [[chunk[:2] for chunk in group] for group in layout] == spans_by_pyarrow(data)


def test_a_damaged_footer_never_gives_chunks_out_of_place():
    choose, limit, decoded = random.Random(1), footer_start(DATA), 0
    for _ in range(100):
        footer = bytearray(DATA[limit:-8])
        footer[choose.randrange(len(footer))] = choose.randrange(256)
        layout = []
        with contextlib.suppress(LookupError, TypeError, ValueError):
            layout = parquet.chunks(bytes(footer), limit)
        edges = [edge for group in layout for chunk in group for edge in chunk[:2]]
        assert [0, *edges, limit] == sorted([0, *edges, limit])
        decoded += bool(layout)
    assert 0 < decoded < 100
