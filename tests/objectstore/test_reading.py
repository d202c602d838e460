import contextlib
import gzip
import io
import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet
import pytest
from support.relay import Reply
from support.stores import MIB, fetched, noise, settle

from tffs import Code
from tffs.plugins.objectstore import retry
from tffs.plugins.objectstore.reading import opening, reader
from tffs.plugins.objectstore.reading.blocks import Block
from tffs.plugins.objectstore.reading.download import extent
from tffs.plugins.objectstore.reading.forecast import FIRST_RECORD, Forecast
from tffs.plugins.objectstore.reading.runs import MIN_BLOCK
from tffs.plugins.objectstore.transport.link import CONNECTIONS, Link

BIG = noise(12 * MIB + 7)


@pytest.fixture(autouse=True)
def slow_link(monkeypatch):
    """On loopback one connection would be enough, and nothing would be split."""
    monkeypatch.setattr(Link, "piece", 2 * MIB)
    monkeypatch.setattr(Link, "is_distant", False)  # A busy machine would make it seem so.


def test_slices_are_pythons(store):
    bounds = [0, 1, 9, 10, 11, 10**15, -1, -3, -10, -11, -(10**15)]
    for data in (b"", b"0123456789"):
        store.put("f", data)
        spans = [(start, end) for start in bounds for end in [None, *bounds[::2]]]
        assert store.fs.read_ranges(store / "f", spans) == [data[a:b] for a, b in spans]


def test_an_empty_range_sends_no_request(store):
    with store.watching() as requests:
        assert (
            store.fs.read_bytes(store / "f", 5, 5) == store.fs.read_bytes(store / "f", 5, 2) == b""
        )
    assert requests == []


def test_a_large_read_is_split_and_fetches_each_byte_once(store):
    store.put("f", BIG)
    with store.watching() as requests:
        assert store.fs.read_bytes(store / "f") == BIG
    assert len(requests) == 7
    assert fetched(requests) == len(BIG)
    assert store.fs.read_bytes(store / "f", 5, -5) == BIG[5:-5]
    assert store.fs.read_bytes(store / "f", -7 * MIB, -1) == BIG[-7 * MIB : -1]


@pytest.mark.parametrize("step", [10_000, MIB + 1])
def test_a_stream_is_read_ahead_in_few_requests(store, step):
    store.put("f", BIG)
    with store.watching() as requests, store.fs.open(store / "f", "rb") as file:
        assert b"".join(iter(lambda: file.read(step), b"")) == BIG
    assert len(requests) <= 20
    assert fetched(requests) == len(BIG)


def test_a_read_to_the_end_goes_straight_into_its_result(store, monkeypatch):
    store.put("f", BIG)
    monkeypatch.setattr(Block, "fetched", lambda *_, **__: pytest.fail("a block means a copy"))
    with store.fs.open(store / "f", "rb") as file:
        assert file.read() == BIG


def test_nearby_a_stream_from_the_middle_soon_takes_large_blocks(store, monkeypatch):
    monkeypatch.setattr(Link, "is_distant", False)
    monkeypatch.setattr(Link, "request_worth", 2 * MIB)
    store.put("f", data := BIG[: 8 * MIB])
    with store.watching() as requests, store.fs.open(store / "f", "rb") as file:
        file.seek(2 * MIB)
        assert b"".join(iter(lambda: file.read(8192), b"")) == data[2 * MIB :]
    assert len(requests) <= 12


def test_random_reads_are_not_read_ahead(store):
    store.put("f", BIG)
    with store.watching() as requests, store.fs.open(store / "f", "rb") as file:
        for offset in (9 * MIB, 3 * MIB, 11 * MIB, 6 * MIB):
            file.seek(offset)
            assert file.read(100_000) == BIG[offset : offset + 100_000]
    assert len(requests) == 5
    assert fetched(requests) < opening.FIRST_BLOCK + 500_000


@pytest.mark.parametrize(
    ("worth", "jumps", "is_whole"), [(2 * MIB, 4, True), (2 * MIB, 3, False), (MIB // 4, 8, False)]
)
def test_nearby_a_small_file_comes_whole_once_jumps_have_cost_as_much(
    store, monkeypatch, worth, jumps, is_whole
):
    monkeypatch.setattr(Link, "request_worth", worth)
    store.put("f", data := BIG[: 6 * MIB])
    with store.watching() as requests, store.fs.open(store / "f", "rb") as file:
        for offset in range(5 * MIB, MIB, -400_000)[:jumps]:
            assert file.read_at(offset, 100) == data[offset : offset + 100]
    assert (fetched(requests) > 2 * MIB + FIRST_RECORD) == is_whole


@pytest.mark.parametrize(("others", "is_shared"), [(0, False), (7, True)])
def test_long_streams_side_by_side_take_larger_blocks(store, monkeypatch, others, is_shared):
    monkeypatch.setattr(reader, "MAX_AHEAD", 8 * MIB)
    monkeypatch.setattr(Link, "piece", MIB // 2)
    store.put("f", BIG)
    link, users = store.fs.table.plugin.client.link, [object() for _ in range(others)]
    with contextlib.ExitStack() as stack, store.watching() as requests:
        for user in users:
            stack.enter_context(link.lane(user))
        with store.fs.open(store / "f", "rb") as file:
            assert b"".join(iter(lambda: file.read(MIB), b"")) == BIG
    assert (len(requests) < 12) == is_shared
    assert link.fair_share == CONNECTIONS


def test_threads_share_a_reader(store):
    store.put("f", BIG)
    with store.fs.open(store / "f", "rb") as file:

        def wander(seed):
            choose, offset = random.Random(seed), 0
            for _ in range(10):
                offset = choose.choice([offset, offset, choose.randrange(len(BIG) + 9)])
                size = choose.choice([1, 5000, 70_000, MIB])
                assert file.read_at(offset, size) == BIG[offset : offset + size]
                offset += size

        list(ThreadPoolExecutor(4).map(wander, range(4)))


def test_near_ranges_share_a_request(store):
    store.put("f", BIG)
    spans = [(base + i * 1000, base + i * 1000 + 1500) for i in range(50) for base in (8 * MIB, 0)]
    with store.watching() as requests:
        assert store.fs.read_ranges(store / "f", spans) == [BIG[a:b] for a, b in spans]
    assert len(requests) == 2


@pytest.mark.parametrize(("count", "others", "expected"), [(3, 0, 3), (48, 0, 6), (3, 45, 1)])
def test_far_away_only_many_ranges_share_requests_across_wide_gaps(
    store, far_away, count, others, expected
):
    store.put("f", BIG)
    far_away.under_way.update(range(others))
    spans = [(i * MIB // 4, i * MIB // 4 + 10) for i in range(count)]
    with store.watching() as requests:
        assert store.fs.read_ranges(store / "f", spans) == [BIG[a:b] for a, b in spans]
    assert len(requests) == expected


def test_far_away_the_more_ranges_there_are_the_less_each_is_split(store, far_away):
    store.put("f", BIG)
    spans = [(at, at + MIB) for at in range(0, 10 * MIB, 2 * MIB)]
    with store.watching() as alone:
        store.fs.read_ranges(store / "f", spans[1:2])
    with store.watching() as together:
        assert store.fs.read_ranges(store / "f", spans) == [BIG[a:b] for a, b in spans]
    assert (len(alone), len(together)) == (3, 5)


def test_ranges_may_overlap_repeat_pass_the_end_and_be_cut(store):
    store.put("f", data := BIG[: 3 * MIB])
    choose = random.Random(1)
    starts = [choose.randrange(len(data) + 999) for _ in range(200)]
    spans = [(at, at + choose.choice([1, 5000, 600_000])) for at in [*starts, *starts[:9]]]

    def cut(request, forward):
        reply = forward(request)
        reply.cut_at = 700_001 if len(reply.body) > 700_001 else None
        return reply

    with store.watching(cut):
        assert store.fs.read_ranges(store / "f", spans) == [data[a:b] for a, b in spans]


@pytest.mark.parametrize("new", [noise(len(BIG), 1), b"short"], ids=["same size", "shorter"])
def test_a_reader_never_mixes_versions(store, new):
    store.put("f", BIG)
    with store.fs.open(store / "f", "rb") as file:
        store.put("f", new)
        with pytest.raises(OSError, match="changed") as caught:
            file.read()
    assert caught.value.code is Code.ABORTED


def test_a_whole_read_starts_again_if_the_object_is_replaced(store):
    store.put("f", BIG)
    pending = [noise(3 * MIB, 1)]

    def replace_once(request, forward):
        reply = forward(request)
        if pending:
            store.put("f", pending.pop())
        return reply

    with store.watching(replace_once):
        assert store.fs.read_bytes(store / "f") == noise(3 * MIB, 1)


def test_a_cut_resumes_where_it_broke_and_progress_resets_the_budget(store):
    store.put("f", data := noise(1000 * retry.ATTEMPTS * 2))

    def cut(request, forward):
        reply = forward(request)
        reply.cut_at = 1000
        return reply

    with store.watching(cut) as requests:
        assert store.fs.read_bytes(store / "f") == data
    assert requests[-1].headers["range"] == f"bytes={len(data) - 1000}-{len(data) - 1}"


def test_a_failed_read_is_never_the_end_of_the_file_and_can_be_repeated(store):
    store.put("f", BIG)
    with store.fs.open(store / "f", "rb") as file:
        with store.watching(lambda *_: Reply(500)), pytest.raises(OSError, match="500"):
            file.read_at(0, 2 * MIB)
        assert file.read() == BIG


def test_a_server_that_ignores_the_range_is_not_believed(gcs):
    gcs.put("f", b"0123456789")

    def whole(request, forward):
        del request.headers["range"]
        return forward(request)

    with gcs.watching(whole), pytest.raises(OSError, match="asked for bytes 3 to 6"):
        gcs.fs.read_bytes(gcs / "f", 3, 6)


def test_gzip_encoded_objects_give_their_stored_bytes(store):
    store.put("f", stored := gzip.compress(b"text " * 1000), ContentEncoding="gzip")
    assert store.fs.read_bytes(store / "f") == stored
    assert store.fs.read_bytes(store / "f", 3, 9) == stored[3:9]
    assert store.fs.stat(store / "f").size == len(stored)


def test_a_reply_with_no_length_is_placed_by_its_range():
    assert extent("bytes 3-8/20", None) == (3, 9, 20)
    assert extent(None, None) is None


def test_nothing_is_cached(store):
    assert not store.fs.exists(store / "f")
    store.put("f", b"short")
    assert [entry.size for entry in store.fs.scandir(store.root)] == [5]
    store.put("f", b"much longer")
    with store.fs.open(store / "f", "rb") as file:
        assert file.read() == b"much longer"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_goes_on_with_a_reader_that_was_reading_ahead(store):
    store.put("f", BIG)
    with store.fs.open(store / "f", "rb") as file:
        file.read(MIB)
        if not (child := os.fork()):
            try:
                os._exit(file.read() != BIG[MIB:])
            finally:
                os._exit(2)
        assert file.read() == BIG[MIB:]
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(("size", "most"), [(200_000, 24), (4000, 40)], ids=["columns", "points"])
def test_far_away_a_reader_that_jumps_fetches_all_only_if_it_wants_much(
    store, far_away, size, most
):
    store.put("f", BIG)
    offsets = range(len(BIG) - size, MIB, -400_000)
    with store.watching() as requests, store.fs.open(store / "f", "rb") as file:
        for offset in offsets[: 39 if size > 4000 else 12]:
            assert file.read_at(offset, size) == BIG[offset : offset + size]
    assert len(requests) <= most
    assert (fetched(requests) > len(BIG) // 2) == (size > 4000)


@pytest.mark.parametrize(("size", "is_whole"), [(80_000, True), (8, False)])
def test_far_away_one_column_brings_a_small_file_whole(store, far_away, size, is_whole):
    store.put("f", data := BIG[: 6 * MIB])
    with store.watching() as requests, store.fs.open(store / "f", "rb") as file:
        for offset in (5 * MIB, 2 * MIB):
            file.seek(offset)
            assert file.read(size) == data[offset : offset + size]
            settle()  # Or closing could stop a piece before it is asked for.
        if is_whole:
            assert file.read_at(0, len(data)) == data
    assert fetched(requests) == (len(data) if is_whole else MIB + FIRST_RECORD + MIN_BLOCK)


@pytest.mark.parametrize(("jumps", "is_whole"), [(4, False), (5, True)])
def test_far_away_five_jumps_bring_a_small_file_whole(store, far_away, jumps, is_whole):
    store.put("f", data := BIG[: 7 * MIB])
    with store.watching() as requests, store.fs.open(store / "f", "rb") as file:
        for offset in range(6 * MIB, MIB, -MIB)[:jumps]:
            assert file.read_at(offset, 8) == data[offset : offset + 8]
        last = file._reader._reader._runs.current.blocks[-1]
    assert (last.end == len(data)) == is_whole
    assert is_whole or fetched(requests) < 3 * MIB


@pytest.mark.parametrize(("hops", "is_run"), [(4, False), (28, True)])
def test_far_away_hopping_forward_again_and_again_is_read_ahead(
    store, far_away, monkeypatch, hops, is_run
):
    monkeypatch.setattr(Forecast, "wants_all", False)
    store.put("f", BIG)
    with store.watching() as requests, store.fs.open(store / "f", "rb") as file:
        for offset in range(MIB, len(BIG), 400_000)[:hops]:
            assert file.read_at(offset, 512) == BIG[offset : offset + 512]
            is_ahead = file._reader._reader._runs.current.blocks[-1].end > offset + 400_000
    assert is_ahead == is_run
    assert fetched(requests) <= (len(BIG) if is_run else MIB + FIRST_RECORD + hops * MIN_BLOCK)


@pytest.mark.parametrize("blocks", [1, 4])
def test_far_away_a_record_like_the_last_takes_one_request(store, far_away, monkeypatch, blocks):
    monkeypatch.setattr(Forecast, "wants_all", False)
    store.put("f", BIG)
    size, starts = blocks * MIN_BLOCK, (8 * MIB, 6 * MIB, 4 * MIB, 2 * MIB)
    with store.watching() as requests, store.fs.open(store / "f", "rb") as file:
        for start in starts:
            file.seek(start)
            assert b"".join(file.read(4096) for _ in range(size // 4096)) == BIG[start:][:size]
    ranges = [request.headers["range"] for request in requests]
    later = [text for text in ranges if 0 < int(text[6:].partition("-")[0]) < starts[0]]
    assert later == [f"bytes={start}-{start + size - 1}" for start in starts[1:]]


def test_far_away_records_of_any_length_are_read_right(store, far_away, monkeypatch):
    monkeypatch.setattr(Forecast, "wants_all", False)
    store.put("f", BIG)
    rng = random.Random(7)
    with store.fs.open(store / "f", "rb") as file:
        for _ in range(12):
            start = file.seek(rng.choice([rng.randrange(len(BIG)), len(BIG) - 99, MIB - 99]))
            pieces = [file.read(rng.choice([9, 60_000, 200_000])) for _ in range(rng.randrange(9))]
            assert b"".join(pieces) == BIG[start : file.tell()]


def test_far_away_a_read_is_split_further_while_connections_are_free(store, far_away, monkeypatch):
    store.put("f", BIG)
    counts = []
    for others in (0, CONNECTIONS):
        monkeypatch.setattr(far_away, "under_way", set(range(others)))
        with store.watching() as requests:
            assert store.fs.read_bytes(store / "f", MIB, 2 * MIB) == BIG[MIB : 2 * MIB]
        counts.append(len(requests))
    assert counts == [3, 1]


def holding_back_the_head(offset, until):
    """The head is cut at `offset`, and the request that resumes it waits for an event."""

    def hook(request, forward):
        if request.headers["range"].startswith(f"bytes={offset}-"):
            assert until.wait(60)
        reply = forward(request)
        reply.cut_at = offset if request.headers["range"].startswith("bytes=0-") else None
        return reply

    return hook


def test_far_away_a_read_further_on_does_not_wait_for_the_head(store, far_away):
    store.put("f", BIG)
    footer_is_read = threading.Event()
    hook = holding_back_the_head(1000, until=footer_is_read)
    with store.watching(hook), store.fs.open(store / "f", "rb") as file:
        assert file.read_at(len(BIG) - 8, 8) == BIG[-8:]
        footer_is_read.set()
        assert file.read(2000) == BIG[:2000]


def test_far_away_the_head_is_read_while_it_arrives(store, far_away):
    store.put("f", BIG)
    may_go_on = threading.Event()
    hook = holding_back_the_head(500_000, until=may_go_on)
    with (
        store.watching(hook),
        store.fs.open(store / "f", "rb") as file,
        ThreadPoolExecutor() as threads,
    ):
        offsets = range(600_000, 900_000, 100_000)
        later = [threads.submit(file.read_at, offset, 9) for offset in offsets]
        assert file.read(2000) == BIG[:2000]
        assert not any(read.done() for read in later)
        may_go_on.set()
        assert [read.result() for read in later] == [BIG[at : at + 9] for at in offsets]


def test_far_away_open_still_finds_what_is_missing_or_empty(store, far_away):
    store.put("d/empty", b"")
    with store.fs.open(store / "d/empty", "rb") as file:
        assert file.read() == b""
    with pytest.raises(FileNotFoundError):
        store.fs.open(store / "missing", "rb")
    with pytest.raises(IsADirectoryError):
        store.fs.open(store / "d", "rb")


def test_the_pieces_of_a_range_start_together(store):
    store.put("f", BIG)
    together = threading.Barrier(3, timeout=60)

    def meet(request, forward):
        together.wait()
        return forward(request)

    with store.watching(meet) as requests:
        assert store.fs.read_bytes(store / "f", 9 * MIB, 15 * MIB) == BIG[9 * MIB :]
    assert len(requests) == 3


def test_a_piece_that_a_shorter_version_refused_is_not_the_end(store):
    store.put("f", b"short")
    refused = threading.Event()

    def grow_after_a_refusal(request, forward):
        if request.headers["range"].startswith("bytes=1-"):
            assert refused.wait(60)
        reply = forward(request)
        if not refused.is_set():
            store.put("f", BIG)
            refused.set()
        return reply

    with store.watching(grow_after_a_refusal):
        assert store.fs.read_bytes(store / "f", 1, 3 * MIB) == BIG[1 : 3 * MIB]


def test_an_exit_right_after_pyarrow_has_read_is_clean(store):
    pyarrow.parquet.write_table(pyarrow.table({"a": range(9999)}), stored := io.BytesIO(), 1000)
    store.put("f", stored.getvalue())
    program = f"""
import fsspec, pyarrow.parquet
fs = fsspec.filesystem("tffs+{store.scheme}", **{store.options!r})
pyarrow.parquet.read_table("{store.bucket}/f", filesystem=fs)"""
    for _ in range(3):
        subprocess.run([sys.executable, "-c", program], check=True)
