"""A reader that takes turns between places in a file is read ahead at each."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.stores import MIB, fetched, noise

from tffs.plugins.objectstore.reading import runs
from tffs.plugins.objectstore.reading.forecast import Forecast

pytestmark = pytest.mark.usefixtures("far_away")

DATA = noise(24 * MIB)


@pytest.fixture(params=["minio", "gcs"])
def store(request):
    """moto is slow at ranges, and these plans do not depend on the server."""
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def stored(store, monkeypatch):
    monkeypatch.setattr(Forecast, "wants_all", False)
    store.put("f", DATA)


def read(file, offset, size):
    file.seek(offset)
    assert file.read(size) == DATA[offset : offset + size]


def held(file):
    every = file._reader._reader._runs
    blocks = [block for run in (every.current, *every._left) for block in run.blocks]
    return sum(block.end - block.start for block in blocks)


@pytest.mark.parametrize("step", [20_000, 200_000])
@pytest.mark.parametrize("starts", [(0, 12 * MIB), (18 * MIB, 2 * MIB, 10 * MIB)])
def test_streams_that_take_turns_need_far_fewer_requests_than_turns(store, starts, step):
    offsets = [start + done for done in range(0, 5 * MIB, step) for start in starts]
    with store.watching() as requests, store.fs.open(store / "f", "rb") as file:
        for offset in offsets:
            read(file, offset, step)
    assert len(requests) <= 30 * len(starts)
    assert step > runs.MIN_BLOCK or len(requests) < len(offsets) / 8


def test_an_index_at_the_head_is_fetched_once(store):
    with store.watching() as requests, store.fs.open(store / "f", "rb") as file:
        for turn in range(10):
            read(file, 900_000 - turn * 90_000, 100)
            read(file, 22 * MIB - turn * 2 * MIB, 100_000)
    assert len(requests) == 1 + 10
    assert fetched(requests) < MIB + 10 * 110_000


def test_small_steps_backward_are_not_read_ahead(store):
    with store.watching() as requests, store.fs.open(store / "f", "rb") as file:
        for offset in range(9 * MIB, 0, -4096)[:30]:
            assert file.read_at(offset, 4096) == DATA[offset : offset + 4096]
    assert fetched(requests) <= 2 * MIB + 30 * runs.MIN_BLOCK


def test_lookups_beside_a_stream_are_not_taken_for_long_records(store):
    with store.watching() as requests, store.fs.open(store / "f", "rb") as file:
        for turn in range(20):
            read(file, 18 * MIB + turn * 65_536, 65_536)
            read(file, 16 * MIB - turn * 700_000, 100)
    lookups = [r for r in requests if 0 < int(r.headers["range"][6:].split("-")[0]) <= 16 * MIB]
    assert fetched(lookups) <= 20 * runs.MIN_BLOCK


def test_streams_that_split_a_file_stop_where_the_next_began(store):
    with store.watching() as requests, store.fs.open(store / "f", "rb") as file:
        for done in range(0, 7 * MIB, MIB):
            for start in (17 * MIB, 10 * MIB, 3 * MIB):
                read(file, start + done, MIB)
    assert fetched(requests) <= (1 + 21 + 1) * MIB


def test_a_jump_does_not_stop_a_block_that_another_thread_waits_for(store, monkeypatch):
    monkeypatch.setattr(runs, "MAX_RUNS", 1)
    is_asked, has_jumped = threading.Event(), threading.Event()

    def hold_back(request, forward):
        if request.headers["range"].startswith(f"bytes={9 * MIB}-"):
            is_asked.set()
            assert has_jumped.wait(60)
            time.sleep(0.5)  # A stopped request notices within 0.2 s.
        return forward(request)

    with (
        store.watching(hold_back) as requests,
        store.fs.open(store / "f", "rb") as file,
        ThreadPoolExecutor() as threads,
    ):
        waiting = threads.submit(file.read_at, 9 * MIB, 9)
        assert is_asked.wait(60)
        file.read_at(3 * MIB, 9)
        has_jumped.set()
        assert waiting.result() == DATA[9 * MIB :][:9]
    assert sum(r.headers["range"].startswith(f"bytes={9 * MIB}-") for r in requests) == 1


def test_a_stream_that_is_left_keeps_little(store):
    with store.fs.open(store / "f", "rb") as file:
        for offset in range(0, 2 * MIB, 100_000):
            read(file, offset, 100_000)
        assert held(file) > 8 * MIB
        file.read_at(MIB // 2, 1)
        assert held(file) < 3 * MIB


@pytest.mark.parametrize("streams", [2, 4, runs.MAX_RUNS + 3])
def test_streams_share_what_one_reader_may_hold(store, monkeypatch, streams):
    monkeypatch.setattr(runs, "MAX_AHEAD", most := 4 * MIB)
    monkeypatch.setattr(runs, "_KEPT_BY_CHANCE", MIB // 4)
    apart, step = len(DATA) // streams, 70_000
    with store.fs.open(store / "f", "rb") as file:
        for done in range(0, min(2 * MIB, apart // 2), step):
            for start in range(0, apart * streams, apart):
                read(file, start + done, step)
                assert held(file) <= most + runs.MAX_RUNS * MIB // 4


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_reads_gives_the_right_bytes(store, seed):
    rng = random.Random(seed)
    places = [0, len(DATA) - 300_000, *(rng.randrange(len(DATA)) for _ in range(seed * 4))]
    with store.fs.open(store / "f", "rb") as file:
        for _ in range(120):
            which = rng.randrange(len(places))
            offset = max(places[which] + rng.choice([0, 0, 0, -9, -70_000, 9, 300_000]), 0)
            read(file, offset, size := rng.choice([1, 5000, 65_536, 150_000]))
            places[which] = offset + size
