"""The sizes of earlier objects steer requests, and never what is read."""

import contextlib
import threading

import pytest
from support.stores import MIB, noise

pytestmark = pytest.mark.usefixtures("far_away")

CHUNK = noise(3 * MIB)


@pytest.fixture
def in_a_run(store, far_away):
    for name in "ab":
        store.put(name, CHUNK)
        store.fs.read_bytes(store / name)


def test_in_a_run_no_piece_waits_for_another(store, in_a_run):
    store.put("f", CHUNK[1000:])
    together = threading.Barrier(6, timeout=20)

    def when_all_have_come(request, forward):
        together.wait()
        return forward(request)

    with store.watching(when_all_have_come) as requests:
        assert store.fs.read_bytes(store / "f") == CHUNK[1000:]
    assert len(requests) == together.parties


@pytest.mark.parametrize("size", [0, 1, MIB, 27 * MIB // 8, 27 * MIB // 8 + 1, 9 * MIB])
def test_an_object_of_another_size_comes_whole(store, in_a_run, size):
    store.put("f", data := noise(size, 1))
    assert store.fs.read_bytes(store / "f") == data


@pytest.mark.parametrize("name", ["small", "missing"])
def test_a_small_or_missing_object_ends_the_run(store, in_a_run, name):
    store.put("small", b"data")
    with contextlib.suppress(FileNotFoundError):
        store.fs.read_bytes(store / name)
    with store.watching() as requests:
        store.fs.read_bytes(store / "small")
    assert sum("small" in request.target for request in requests) == 1


@pytest.mark.parametrize(("name", "count"), [("zarr.json", 1), (".zarray", 1), ("0.1", 6)])
def test_metadata_beside_chunks_is_not_taken_for_one(store, in_a_run, name, count):
    store.put(name, b"{}")
    with store.watching() as requests:
        assert store.fs.read_bytes(store / name) == b"{}"
    assert len(requests) == count


def test_threads_do_not_all_make_the_same_wrong_guess(store, in_a_run):
    store.put("small", b"data")
    with store.watching() as requests:
        assert store.fs.read_many([store / "small"] * 20) == [b"data"] * 20
    assert len(requests) < 20 + 15


def ranges_of_a_read(store, name, data):
    with store.watching() as requests:
        assert store.fs.read_bytes(store / name) == data
    return [request.headers["range"] for request in requests]


def test_a_crowd_is_split_less_and_so_are_the_first_reads_after_it(store):
    store.put("small", b"data")
    store.put("large", large := noise(5 * MIB))
    for name in "abcd":
        store.put(name, CHUNK)
    together, first = threading.Barrier(5, timeout=20), f"bytes=0-{4 * MIB - 1}"

    def when_all_have_come(request, forward):
        together.wait()
        return forward(request)

    with store.watching(when_all_have_come) as requests:
        assert store.fs.read_many([store / "small"] * 5) == [b"data"] * 5
    assert first in [request.headers["range"] for request in requests]
    assert ranges_of_a_read(store, "large", large)[0] == first
    assert [len(ranges_of_a_read(store, name, CHUNK)) for name in "abcd"] == [1, 1, 1, 6]


def test_an_object_that_is_replaced_is_not_mixed(store, in_a_run):
    store.put("f", noise(9 * MIB, 1))
    pending, lock = [new := noise(9 * MIB, 2)], threading.Lock()

    def replace_once(request, forward):
        with lock:
            reply = forward(request)
            if pending:
                store.put("f", pending.pop())
        return reply

    with store.watching(replace_once):
        assert store.fs.read_bytes(store / "f") == new
