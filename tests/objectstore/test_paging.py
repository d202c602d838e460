"""Guessing where pages start must never lose, repeat or reorder a name."""

import random
import threading
from bisect import bisect_right
from types import SimpleNamespace

import pytest
from support.stores import settle

from tffs import parallel
from tffs.ops import Stat
from tffs.plugins.objectstore import paging
from tffs.plugins.objectstore.client import Key, Page
from tffs.plugins.objectstore.transport.link import Link

COUNT = 30_000
SHAPES = {
    "numbered": [f"d/part-{i:05}.bin" for i in range(COUNT)],
    "unpadded": [f"d/{i}" for i in range(COUNT)],
    "hashed": [f"d/{random.Random(i).getrandbits(64):016x}" for i in range(COUNT)],
    "nested": [f"d/y={i // 900:02}/m={i // 90 % 10}/é{i % 90}" for i in range(COUNT)],
    "uneven": [f"d/{int(1.001**i):020}-{i}" for i in range(COUNT)],
}


class Server:
    """Pages of a list of names, since real servers take too long to fill."""

    link = SimpleNamespace(is_distant=True, under_way=())

    def __init__(self, names, heeds_after=True):
        self.names, self.heeds_after, self.calls = names, heeds_after, []

    def list_page(self, prefix, *, shallow, token=None, after=None):
        self.calls.append(after)
        start = bisect_right(self.names, after) if after and self.heeds_after else int(token or 0)
        end = start + 1000
        names = self.names[start:end]
        stats = (Stat(version=name) for name in names)
        return Page(names, stats, [], str(end) if end < len(self.names) else None)

    def listed(self):
        pages = paging.pages(self, Key("s3", "bucket", "d/"), shallow=False)
        objects = [entry for page in pages for entry in page.objects()]
        assert all(name == stat.version for name, stat in objects)
        return [name for name, _ in objects]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_name_comes_once_and_in_order_at_a_bounded_cost(shape):
    server = Server(sorted(SHAPES[shape]))
    assert server.listed() == server.names
    assert len(server.calls) <= 2 * 30


@pytest.mark.parametrize(("shape", "most"), [("numbered", 3), ("hashed", 15)])
def test_evenly_spread_names_seldom_wait_for_a_token(shape, most):
    server = Server(sorted(SHAPES[shape]))
    server.listed()
    assert server.calls.count(None) <= most


@pytest.mark.parametrize("heeds_after", [True, False])
def test_a_server_with_an_order_of_its_own(heeds_after):
    server = Server(sorted(SHAPES["numbered"], key=lambda name: name[::-1]), heeds_after)
    assert server.listed() == server.names


class Sleepy(Server):
    """It does not answer the first request for its third page until it is woken."""

    def __init__(self, under_way):
        super().__init__(sorted(SHAPES["numbered"])[:4500])
        self.link = SimpleNamespace(is_distant=False, under_way=under_way)
        self.tokens, self.awake = [], threading.Event()

    def list_page(self, prefix, *, shallow, token=None):
        self.tokens.append(token)
        if token == "2000" and self.tokens.count(token) == 1:
            self.awake.wait(30)
        return super().list_page(prefix, shallow=shallow, token=token)


def test_a_late_page_is_asked_for_again():
    server = Sleepy(under_way={"the late one"})
    assert server.listed() == server.names
    server.awake.set()
    assert server.tokens.count("2000") == 2


def test_a_page_that_our_own_requests_hold_up_is_waited_for():
    server = Sleepy(under_way={"the late one", "another"})
    threading.Timer(6 * paging.LEAST_PATIENCE, server.awake.set).start()
    assert server.listed() == server.names
    assert server.tokens.count("2000") == 1


def test_whoever_stops_in_the_first_page_causes_no_guess():
    server = Server(sorted(SHAPES["numbered"]))
    next(paging.pages(server, Key("s3", "bucket", "d/"), shallow=False))
    settle()
    assert set(server.calls) == {None}


@pytest.mark.parametrize("recursive", [True, False])
def test_on_a_real_server(store, monkeypatch, recursive):
    names = [f"{i:03}" for i in range(330)] + ["150-folder/f", "300-folder/f"]
    parallel.each(lambda name: store.fs.write_bytes(store / name, b""), names, 4)
    client = store.fs.table.plugin.client
    whole_page = client.list_page
    monkeypatch.setattr(client, "list_page", lambda *a, **k: whole_page(*a, **k | {"limit": 100}))
    monkeypatch.setattr(Link, "is_distant", True)
    with store.watching() as requests:
        listed = [entry.name for entry in store.fs.scandir(store.root, recursive=recursive)]
    expected = [*names[: None if recursive else 330], "150-folder", "300-folder"]
    assert sorted(listed) == sorted(expected)
    if recursive:  # fake-gcs-server repeats every folder on every page, which stops the guessing.
        assert any({"start-after", "startOffset"} & request.query.keys() for request in requests)
