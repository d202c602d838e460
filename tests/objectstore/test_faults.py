"""Fail the Nth request of each compound operation, for every N and in every way.

Afterwards the call has either succeeded with the right bytes, or raised with the old data whole.
A fault happens once, which retries must absorb, or lasts, which must end in an error.
"""

import functools
import io
import itertools
import os
import re
import threading
import time
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.relay import Reply, Reset
from support.stores import noise

from tffs.plugins.objectstore import retry
from tffs.plugins.objectstore.client import Key
from tffs.plugins.objectstore.reading import opening, whole
from tffs.plugins.objectstore.reading.forecast import Forecast
from tffs.plugins.objectstore.transport.link import Link

S3_ERROR = b"<Error><Code>InternalError</Code><Message>injected</Message></Error>"
GCS_ERROR = b'{"error": {"code": 500, "message": "injected"}}'
IMPATIENT = {"s3": {"config_kwargs": {"read_timeout": 1}}, "gs": {"timeout": 1}}


def status(number):
    return lambda request, forward: Reply(number)


def reset_before(request, forward):
    raise Reset


def reset_after(request, forward):
    forward(request)
    raise Reset


def error_after(request, forward):
    forward(request)
    return Reply(500)


def cut_body(request, forward):
    reply = forward(request)
    if not reply.body:
        raise Reset
    reply.cut_at = len(reply.body) // 2
    return reply


def stall(request, forward):
    forward(request)
    time.sleep(2.5)
    raise Reset


def error_in_200(request, forward):
    return Reply(200, {}, GCS_ERROR if "/storage/v1" in request.path else S3_ERROR)


def keys_refused(request, forward):
    """A batch that succeeds as a whole, and deletes nothing."""
    if "delete" in request.query:
        keys = re.findall(rb"<Key>.*?</Key>", request.body)
        errors = b"".join(b"<Error>%s<Code>InternalError</Code></Error>" % key for key in keys)
        return Reply(200, {}, b"<DeleteResult>%s</DeleteResult>" % errors)
    if "batch" in request.path:
        numbers = re.findall(rb"Content-ID: <(\d+)>", request.body)
        answer = b"--b\r\nContent-ID: <response-%s>\r\n\r\nHTTP/1.1 503 Unavailable\r\n\r\n"
        return Reply(200, {}, b"".join(answer % number for number in numbers))
    return Reply(408)


FAULTS = {
    "500": status(500),
    **{f.__name__: f for f in (reset_before, reset_after, error_after, cut_body, error_in_200)},
    "keys_refused": keys_refused,
}
LASTING = ["reset_before", "reset_after"]
if os.environ.get("TFFS_TEST_ALL_FAULTS"):
    FAULTS |= {"429": status(429), "503": status(503), "stall": stall}
    LASTING = [label for label in FAULTS if label != "stall"]
PLAN = [(label, False) for label in FAULTS] + [(label, True) for label in LASTING]


class Scenario:
    """`before` and `after` map names to content. `middle` lists other states that lose nothing."""

    def __init__(self, before, after, run, middle=(), is_far=False):
        self.before, self.after, self.run, self.middle = before, after, run, middle
        self.is_far = is_far


def writing(mode, *pieces):
    def run(fs, root):
        with fs.open(f"{root}/f", mode) as file:
            for piece in pieces[:-1]:
                file.write(piece)
                file.sync()
            file.write(pieces[-1])

    return run


@functools.cache
def two_columns():
    """Three row groups, whose chunks have 80,000 bytes."""
    values = [n / 7 for n in range(30_000)]
    options = {"row_group_size": 10_000, "use_dictionary": False, "compression": None}
    pq.write_table(pa.table({"a": values, "b": values}), stream := io.BytesIO(), **options)
    return stream.getvalue()


def scenarios(part):
    """`part` is the size of the smallest part."""
    big, old = noise(2 * part + 1), noise(part, 1)
    tree = {"d/a": b"a", "d/empty/": b"", "d/s/b": b"b"}
    copied = {f"e{name[1:]}": data for name, data in tree.items()}
    listed = {f"d/{i}": b"x" for i in range(5)}

    def list_pages(fs, root):
        assert fs.listdir(f"{root}/d") == list("01234")

    def stream(fs, root):
        with fs.open(f"{root}/f", "rb") as file:
            assert b"".join(iter(lambda: file.read(100_000), b"")) == noise(300_000)

    def read_whole(fs, root):
        assert fs.read_bytes(f"{root}/f") == noise(300_000)

    def download(fs, root):
        fs.copy(f"{root}/f", copy := f"memory://{uuid.uuid4()}")
        assert fs.read_bytes(copy) == noise(300_000)

    def read_column(fs, root):
        with fs.open(f"{root}/f.parquet", "rb") as file:
            for start in range(100_000, 500_000, 160_000):  # Within the second of two columns.
                assert file.read_at(start, 50_000) == table["f.parquet"][start : start + 50_000]

    def read_in_turns(fs, root):
        with fs.open(f"{root}/f", "rb") as file:
            for start in (0, 200_000, 40_000, 240_000, 80_000):
                assert file.read_at(start, 40_000) == readable["f"][start : start + 40_000]

    def read_run(fs, root):
        assert [fs.read_bytes(f"{root}/{name}") for name in chunks] == list(chunks.values())

    def tree_call(name, *ends):
        return lambda fs, root: getattr(fs, name)(*(f"{root}/{end}" for end in ends))

    readable = {"f": noise(300_000)}
    table, chunks = {"f.parquet": two_columns()}, {f"{n}": noise(120_000, n) for n in range(3)}
    return {
        "write": Scenario({"f": b"old"}, {"f": b"new"}, writing("wb", b"new")),
        "write parts": Scenario({"f": b"old"}, {"f": big}, writing("wb", big)),
        "create": Scenario({}, {"f": b"new"}, writing("xb", b"new")),
        "create empty": Scenario({}, {"f": b""}, writing("xb", b"")),
        "append": Scenario({"f": b"old"}, {"f": b"oldnew"}, writing("ab", b"new")),
        "append to nothing": Scenario({}, {"f": b"new"}, writing("ab", b"new")),
        "append to large": Scenario({"f": old}, {"f": old + b"new"}, writing("ab", b"new")),
        "sync": Scenario({}, {"f": b"123"}, writing("wb", b"1", b"2", b"3"), [b"1", b"12"]),
        "move file": Scenario({"d": b"a"}, {"e": b"a"}, tree_call("rename", "d", "e")),
        "delete file": Scenario({"f": b"a"}, {}, tree_call("remove", "f")),
        "copy tree": Scenario(tree, tree | copied, tree_call("copy", "d", "e")),
        "move tree": Scenario(tree, copied, tree_call("rename", "d", "e")),
        "delete tree": Scenario(tree | {"dd": b"x"}, {"dd": b"x"}, tree_call("rmtree", "d")),
        "list": Scenario(listed, listed, list_pages),
        "stream": Scenario(readable, readable, stream),
        "read": Scenario(readable, readable, read_whole),
        "download": Scenario(readable, readable, download),
        "read in turns": Scenario(readable, readable, read_in_turns, is_far=True),
        "read a column": Scenario(table, table, read_column, is_far=True),
        "read like objects": Scenario(chunks, chunks, read_run, is_far=True),
    }


@pytest.fixture(params=["minio", "gcs"])
def small_store(request, monkeypatch):
    """A store whose pages, blocks and parts are as small as its server allows."""
    store = request.getfixturevalue(request.param)
    if "stall" in FAULTS:
        store.fs = store.connect(**IMPATIENT[store.scheme])
    client = store.fs.table.plugin.client
    if store.scheme == "gs":
        monkeypatch.setattr(client, "limits", client.limits._replace(max_put=2000, min_part=1000))
    whole_page = client.list_page
    monkeypatch.setattr(client, "list_page", lambda *a, **k: whole_page(*a, **{"limit": 2} | k))
    monkeypatch.setattr(Link, "piece", 128 * 1024)
    monkeypatch.setattr(opening, "FIRST_BLOCK", 64 * 1024)
    monkeypatch.setattr(retry, "ATTEMPTS", 3)
    return store


def attempt(store, scenario, root, nth, fault, lasting):
    """Run once. Returns the error, if any, and the request that was hit."""
    numbers, lock, hit = itertools.count(), threading.Lock(), []

    def hook(request, forward):
        with lock:
            if next(numbers) == nth:
                hit.append(request)
        is_again = (
            lasting and hit and (request.method, request.target) == (hit[0].method, hit[0].target)
        )
        return (
            fault(request, forward) if is_again or (hit and request is hit[0]) else forward(request)
        )

    with store.watching(hook):
        try:
            scenario.run(store.fs, root)
        except OSError as error:
            return error, hit
    return None, hit


def check_nothing_is_lost(scenario, now):
    for name, data in now.items():
        assert data in (scenario.before.get(name), scenario.after.get(name), *scenario.middle), name
    for name, data in scenario.before.items():
        moved = f"e{name[1:]}"
        if name in scenario.after or moved in scenario.after:
            assert name in now or now.get(moved) == data, name


@pytest.mark.parametrize("name", scenarios(1))
def test_every_request_can_fail(small_store, name, monkeypatch):
    store, count = small_store, 0
    scenario = scenarios(store.fs.table.plugin.client.limits.min_part)[name]
    if scenario.is_far:
        monkeypatch.setattr(Link, "is_distant", True)
        monkeypatch.setattr(Forecast, "wants_all", False)
        monkeypatch.setattr(whole, "_LEAST", 0)
    direct = store.connect(endpoint_url=store.endpoint).table.plugin.client
    requests = None  # The first kind of fault finds out how many there are.
    for label, lasting in PLAN:
        for nth in range(requests) if requests else itertools.count():
            folder = f"{label}-{lasting}-{nth}/"
            for key, data in scenario.before.items():
                direct.put(
                    Key(store.scheme, store.bucket, folder + key), [memoryview(data)], {}, None
                )
            error, hit = attempt(store, scenario, store / folder[:-1], nth, FAULTS[label], lasting)
            stored = store.contents(folder)
            now = {key.removeprefix(folder): data for key, data in stored.items()}
            where = f"{label} at {hit}, lasting={lasting}: {error}"
            if lasting and hit and is_cleanup(hit[0]):
                now = {key: data for key, data in now.items() if not key.endswith(".tffs-part")}
            assert lasting or error is None, where
            if error is None:
                assert now == scenario.after, where
            check_nothing_is_lost(scenario, now)
            for key in stored:
                direct.delete(Key(store.scheme, store.bucket, key))
            if not hit:
                requests = requests or nth
                break
            count += 1
        assert lasting or store.leftovers() == []
        store.remove_leftovers()
    print(f"{count} faults injected")
    assert count >= len(PLAN)


def is_cleanup(request):
    return request.method == "DELETE" or "batch" in request.path


def test_a_stalled_reply_times_out_and_is_not_mistaken_for_a_conflict(store):
    store.fs = store.connect(**IMPATIENT[store.scheme])
    error, hit = attempt(store, scenarios(1)["append to nothing"], store.root, 1, stall, False)
    assert (error, hit[0].method != "GET", store.contents()) == (None, True, {"f": b"new"})


def test_a_lost_reply_followed_by_a_rival_is_still_a_success(store):
    store.put("f", b"old,")
    struck = []

    def rival_comes_between(request, forward):
        reply = forward(request)
        if not struck and (request.method == "PUT" or request.path.endswith("/compose")):
            struck.append(store.put("f", b"old,ours,rival"))
            raise Reset
        return reply

    with store.watching(rival_comes_between), store.fs.open(store / "f", "ab") as file:
        file.write(b"ours,")
    assert store.contents() == {"f": b"old,ours,rival"}


@pytest.mark.parametrize("is_bucket_missing", [False, True])
def test_a_lost_reply_does_not_pass_for_the_delete_of_what_is_no_file(store, is_bucket_missing):
    store.put("d/f", b"kept")
    faults = iter([reset_after])

    def first_is_lost(request, forward):
        return next(faults, lambda request, forward: forward(request))(request, forward)

    expected = FileNotFoundError if is_bucket_missing else IsADirectoryError
    with store.watching(first_is_lost), pytest.raises(expected):
        store.fs.remove("no-such-bucket/d" if is_bucket_missing else store / "d")
    assert store.contents() == {"d/f": b"kept"}


def is_publishing(request):
    is_whole = request.method == "PUT" and not request.query
    is_upload = request.method == "POST" and b'"name": "f"' in request.body[:300]
    return is_whole or is_upload or (request.method == "POST" and "uploadId" in request.query)


def test_a_refusal_is_no_lost_reply_even_if_a_rival_wrote_the_same(store):
    struck = []

    def rival_wins(request, forward):
        if is_publishing(request) and not struck:
            struck.append(store.put("f", b""))
            return Reply(429)
        return forward(request)

    with store.watching(rival_wins), pytest.raises(FileExistsError):
        store.fs.open(store / "f", "xb").close()


def test_after_a_lost_reply_every_part_is_compared(small_store):
    store, struck = small_store, []
    ours = noise(2 * store.fs.table.plugin.client.limits.min_part + 1)

    def rival_wins(request, forward):
        if is_publishing(request) and not struck:
            struck.append(store.put("f", b"rival" + ours[5:]))
            raise Reset
        return forward(request)

    file = store.fs.open(store / "f", "xb")
    with store.watching(rival_wins), pytest.raises(FileExistsError):
        file.write(ours)
        file.close()
