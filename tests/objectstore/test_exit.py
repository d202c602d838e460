"""An exit stops all that was asked for ahead. A daemon thread or a later handler still gets it."""

from functools import partial

import pytest
from support.stores import MIB, noise

from tffs import parallel
from tffs.plugins.objectstore import background


@pytest.fixture(autouse=True)
def exiting(store, far_away, monkeypatch):
    def stopped(request, start=True):
        parallel.cancel([task := parallel.Task(request, start=False)])
        return task

    monkeypatch.setattr(background, "ahead", stopped)


@pytest.mark.parametrize("size", [0, 1, 3 * MIB])
@pytest.mark.parametrize("name", ["f", "f.parquet"])
def test_open_and_read(store, name, size):
    store.put(name, noise(size))
    with store.fs.open(store / name, "rb") as file:
        assert b"".join(iter(partial(file.read, 300_000), b"")) == noise(size)
    with pytest.raises(FileNotFoundError):
        store.fs.open(store / "missing", "rb")


def test_stat_after_a_miss(store):
    store.put("d/f", b"x")
    assert [store.fs.exists(store / name) for name in "xdyd"] == [False, True, False, True]


def test_listing_of_several_pages(store, monkeypatch):
    client = store.fs.table.plugin.client
    monkeypatch.setattr(client, "list_page", partial(client.list_page, limit=2))
    for name in "01234":
        store.put(f"d/{name}", b"x")
    assert store.fs.listdir(store / "d") == list("01234")
