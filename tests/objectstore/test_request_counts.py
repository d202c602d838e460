"""Each request is a round trip, so the common calls are pinned to their fewest."""

from threading import Barrier, get_ident
from uuid import uuid4

import pytest

import tffs


def read(fs, uri):
    with fs.open(uri) as file:
        return file.read()


def write(fs, uri, mode):
    with fs.open(uri, mode) as file:
        file.write("text")


CALLS = {
    "read_bytes": (1, lambda fs, d: fs.read_bytes(f"{d}/f0")),
    "read a suffix": (1, lambda fs, d: fs.read_bytes(f"{d}/f0", -2)),
    "open and read": (1, lambda fs, d: read(fs, f"{d}/f0")),
    "open and read nothing": (1, lambda fs, d: read(fs, f"{d}/empty")),
    "read_many": (2, lambda fs, d: fs.read_many([f"{d}/f0", f"{d}/f1"])),
    "write_many": (2, lambda fs, d: fs.write_many({f"{d}/a": b"", f"{d}/b": b""})),
    "walk": (2, lambda fs, d: list(fs.walk(d))),
    "write_bytes": (1, lambda fs, d: fs.write_bytes(f"{d}/new", b"data")),
    "open and write": (1, lambda fs, d: write(fs, f"{d}/new", "w")),
    "create exclusively": (2, lambda fs, d: write(fs, f"{d}/new", "x")),
    "append": ({"s3": 2, "gs": 4}, lambda fs, d: write(fs, f"{d}/f0", "a")),
    "stat a file": (1, lambda fs, d: fs.stat(f"{d}/f0")),
    "exists, missing": (2, lambda fs, d: fs.exists(f"{d}/new")),
    "isdir": (1, lambda fs, d: fs.isdir(d)),
    "isdir, missing": (1, lambda fs, d: fs.isdir(f"{d}/new")),
    "listdir": (1, lambda fs, d: fs.listdir(d)),
    "scan a tree": (1, lambda fs, d: list(fs.scandir(d, recursive=True))),
    "glob": (1, lambda fs, d: fs.glob(f"{d}/f*")),
    "copy": (1, lambda fs, d: fs.copy(f"{d}/f0", f"{d}/new")),
    "remove": ({"s3": 2, "gs": 1}, lambda fs, d: fs.remove(f"{d}/f0")),
    "copy a tree of 4": (7, lambda fs, d: fs.copy(d, f"{d}-copy")),
    "move a tree of 4 away": (8, lambda fs, d: fs.rename(f"{d}/", f"memory://{uuid4()}")),
    "delete a tree": (2, lambda fs, d: fs.rmtree(d)),
}


def test_a_store_in_the_list_brings_no_threads_to_a_plugin_that_takes_none(store, monkeypatch):
    memory, threads = tffs.filesystem("memory").table, set()
    monkeypatch.setattr(memory, "read_range", lambda *_: threads.add(get_ident()) or b"memory")
    store.put("f", b"store")
    contents = store.fs.read_many(["memory://f", store / "f"] * 20)
    assert (contents, threads) == ([b"memory", b"store"] * 20, {get_ident()})


@pytest.mark.parametrize("name", CALLS)
def test_requests(store, name):
    for key in ("d/f0", "d/f1", "d/sub/f"):
        store.put(key, b"content")
    store.put("d/empty", b"")
    count, call = CALLS[name]
    with store.watching() as requests:
        call(store.fs, store / "d")
    assert len(requests) == (count if isinstance(count, int) else count[store.scheme]), requests


def test_a_small_tree_is_deleted_in_batches_side_by_side(store):
    store.fs.write_many({store / f"d/{number}": b"" for number in range(25)})
    together = Barrier(2, timeout=20)

    def when_both_have_come(request, forward):
        if request.method == "POST":
            together.wait()
        return forward(request)

    with store.watching(when_both_have_come) as requests:
        store.fs.rmtree(store / "d")
    assert (len(requests), store.keys()) == (3, [])
