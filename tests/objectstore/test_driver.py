"""Requests go on whatever the rest of the process does."""

import gc
import os
import resource
import socket
import threading
import time
import weakref

import pytest

from tffs import scheduling, table, transfer
from tffs.defaults.places import Place
from tffs.plugins.local import LocalPlugin
from tffs.plugins.memory import MemoryPlugin
from tffs.plugins.objectstore import keys
from tffs.plugins.objectstore.transport import turns
from tffs.plugins.objectstore.transport.http import Settings
from tffs.plugins.objectstore.transport.link import Link
from tffs.plugins.objectstore.transport.pool import Pool


@pytest.fixture
def busy(monkeypatch):
    monkeypatch.setattr(Link, "is_quiet", False)


@pytest.mark.parametrize(("others", "takes_turns"), [(0, False), (20, True)])
def test_far_away_only_many_requests_take_turns(store, far_away, monkeypatch, others, takes_turns):
    store.fs.write_bytes(store / "f", b"data")
    taken = []
    monkeypatch.setattr(turns, "take", lambda: taken.append(True))
    far_away.under_way.update(range(others))
    assert store.fs.read_bytes(store / "f") == b"data"
    assert bool(taken) == takes_turns


@pytest.mark.usefixtures("busy")
def test_a_turn_that_is_never_given_back_blocks_nobody(store, monkeypatch):
    store.fs.write_bytes(store / "f", b"data")
    monkeypatch.setattr(turns, "_turn", turn := threading.Lock())
    monkeypatch.setattr(turns, "_paused_until", 0)
    monkeypatch.setattr(turns, "_PAUSE", 0)
    turn.acquire()
    assert store.fs.read_bytes(store / "f") == b"data"
    assert not turn.locked()


def test_turns_pause_after_two_slow_ones(monkeypatch):
    monkeypatch.setattr(turns, "_paused_until", 0)
    monkeypatch.setattr(turns, "_PAUSE", 600)
    monkeypatch.setattr(turns, "_was_slow", False)
    for _ in range(2):
        turns.end(turns.take() - 1)
    assert turns.take() is None


@pytest.mark.parametrize(
    ("length", "is_quiet", "takes_turns", "shares_core"),
    [
        (100, True, False, True),
        (100, False, True, True),
        (200_000, True, True, True),
        (2 << 20, False, True, False),
        (4 << 20, False, False, False),
    ],
)
def test_the_length_of_a_reply_decides_on_turns_and_on_the_shared_core(
    store, monkeypatch, length, is_quiet, takes_turns, shares_core
):
    monkeypatch.setattr(Link, "is_quiet", is_quiet)
    monkeypatch.setattr(turns, "_turn", turn := threading.Lock())
    monkeypatch.setattr(turns, "_paused_until", 0)
    monkeypatch.setattr(turns, "_PAUSE", 0)
    store.fs.write_bytes(store / "f", bytes(length))  # Which leaves a connection open.
    seen, cores = set(), len(os.sched_getaffinity(0))

    def note(data):
        seen.add((turn.locked(), len(os.sched_getaffinity(0))))

    with scheduling.offering(scheduling.current_core()):
        store.fs.table.plugin.client.get(keys.parse(store / "f"), "bytes=0-", lambda *_: note)
    assert seen == {(takes_turns, 1 if shares_core else cores)}
    assert not turn.locked()


@pytest.mark.parametrize(("plugin", "is_tied"), [(LocalPlugin, True), (MemoryPlugin, False)])
def test_a_copy_shares_a_core_only_with_a_plugin_that_allows_it(
    store, tmp_path, monkeypatch, plugin, is_tied
):
    monkeypatch.setattr(Link, "is_distant", False)  # Far away, another thread opens each file.
    store.fs.write_many({store / f"d/{i}": b"small" for i in range(24)})
    target, cores = table.build(plugin()), set()
    create = target.new_atomic_file
    target.new_atomic_file = lambda uri: cores.add(len(os.sched_getaffinity(0))) or create(uri)
    transfer.copy_tree(Place(store.fs.table, store / "d"), Place(target, str(tmp_path)))
    assert min(cores) == (1 if is_tied else len(os.sched_getaffinity(0)))


def test_nothing_of_one_reply_shows_in_the_next_on_its_connection():
    replies = [
        b"HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n"
        b"HTTP/1.1 200 OK\r\nA: 1\r\nContent-Length: 3\r\n\r\none",
        b"HTTP/1.1 404 No\nContent-Length: 3\n\ntwo",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    ]

    def serve():
        with listener.accept()[0] as client:
            for reply in replies:
                client.recv(4096)
                client.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        url, pool = f"http://127.0.0.1:{listener.getsockname()[1]}", Pool(Settings())
        streamed = bytearray()
        got = [pool.send("GET", url, {}, stream=lambda _: streamed.extend) for _ in replies]
    assert streamed == b"one"
    assert got == [
        (200, {"a": "1", "content-length": "3"}, b""),
        (404, {"content-length": "3"}, b"two"),
        (200, {"transfer-encoding": "chunked"}, b""),
    ]


def test_an_upload_that_drains_slowly_is_no_stall():
    def read_slowly():
        with listener.accept()[0] as client, client.makefile("rb") as stream:
            for _ in range(20):
                stream.read(16 * 1024)
                time.sleep(0.25)
            while not (stream.read1(1 << 20) or b"!").endswith(b"!"):
                pass
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        # A buffer that the kernel lets grow may show no room until the test's time is up.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * 1024)
        threading.Thread(target=read_slowly, daemon=True).start()
        url, body = f"http://127.0.0.1:{listener.getsockname()[1]}", bytes(16 << 20) + b"!"
        reply = Pool(Settings(read_timeout=3)).send("PUT", url, {}, [memoryview(body)])
    assert reply.status == 200


def test_a_dropped_connection_closes_without_the_collector(s3_endpoint):
    pool = Pool(Settings())
    pool.send("GET", s3_endpoint, {})
    gc.disable()
    try:
        handle = weakref.ref(pool._idle.pop().curl)
        assert handle() is None
    finally:
        gc.enable()


def test_sockets_may_have_numbers_that_select_cannot_take(minio):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    held = [os.open(os.devnull, os.O_RDONLY) for _ in range(1024)]
    try:
        minio.fs.table.plugin.client._wire.pool._idle.clear()
        minio.fs.write_bytes(minio / "f", b"data")
        assert minio.fs.read_bytes(minio / "f") == b"data"
    finally:
        for descriptor in held:
            os.close(descriptor)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_fewer_requests_go_at_once_where_descriptors_are_scarce(monkeypatch):
    monkeypatch.setattr(os, "sysconf", lambda name: 1024)
    assert Link().concurrency == 100
    monkeypatch.setattr(os, "sysconf", lambda name: 256)
    assert Link().concurrency == 25
