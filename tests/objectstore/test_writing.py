import gzip
import os
import subprocess
import sys
import threading
import tracemalloc

import pytest
from support.relay import Reply
from support.stores import MIB, noise

from tffs import Code
from tffs.plugins.gcs.client import GcsClient
from tffs.plugins.objectstore.transport.link import Link
from tffs.plugins.objectstore.writing.assembly import part_size
from tffs.plugins.s3.client import LIMITS

BIG = noise(17 * MIB + 3)
SIZES = pytest.mark.parametrize("data", [b"", b"small", BIG], ids=["empty", "small", "parts"])


@pytest.fixture(autouse=True)
def nothing_is_left_behind(request):
    stores = [
        request.getfixturevalue(n) for n in ("store", "s3", "gcs") if n in request.fixturenames
    ]
    yield
    assert [store.leftovers() for store in stores] == [[]] * len(stores)


def sent(requests):
    return sum(len(request.body) for request in requests)


@SIZES
def test_what_is_written_arrives_with_its_attributes(store, data):
    with store.fs.open(store / "f", "wb", content_type="a/b", metadata={"k": "v  w"}) as file:
        for start in range(0, len(data), 3_000_001):
            file.write(data[start : start + 3_000_001])
        file.flush()
        assert store.fs.listdir(store.root) == []
    assert store.contents() == {"f": data}
    assert store.attributes("f") == ("a/b", {"k": "v  w"})


def test_the_caller_may_reuse_its_buffer(store):
    buffer = bytearray(MIB)
    with store.fs.open(store / "f", "wb") as file:
        for start in range(0, 17 * MIB, MIB):
            buffer[:] = BIG[start : start + MIB]
            file.write(buffer)
    assert store.get("f") == BIG[: 17 * MIB]


def test_large_bytes_are_held_without_a_copy(store):
    piece = BIG[:MIB]
    with store.fs.open(store / "f", "wb") as file:
        file.write(b"head")
        tracemalloc.start()
        try:
            assert [file.write(piece) for _ in range(4)] == [MIB] * 4
            assert tracemalloc.get_traced_memory()[1] < MIB
        finally:
            tracemalloc.stop()
        assert file.tell() == 4 + 4 * MIB
    assert store.get("f") == b"head" + piece * 4


def test_parts_travel_side_by_side_while_the_caller_writes(store):
    together = threading.Barrier(2, timeout=60)
    met = threading.Event()

    def meet(request, forward):
        if len(request.body) > MIB and not met.is_set():
            together.wait()
            met.set()
        return forward(request)

    with store.watching(meet), store.fs.open(store / "f", "wb") as file:
        file.write(BIG)
        assert met.wait(60)


def test_parts_grow_so_that_ten_thousand_hold_a_huge_stream():
    total = 0
    for _ in range(10_000):
        total += (size := part_size(LIMITS, total))
        assert 5 * MIB <= size <= 5 << 30
    assert total > 16 * 10**12
    assert part_size(LIMITS, 5 << 30) < 6 * MIB


def test_more_parts_than_one_compose_takes(gcs, monkeypatch):
    client = gcs.fs.table.plugin.client
    monkeypatch.setattr(
        client, "limits", client.limits._replace(max_put=200, min_part=100, max_part=100)
    )
    gcs.fs.write_bytes(gcs / "f", BIG[:7001])
    assert gcs.contents() == {"f": BIG[:7001]}


@pytest.mark.parametrize(
    ("is_distant", "pieces", "is_whole"),
    [
        (False, [BIG], True),
        (True, [BIG], False),
        (False, [bytearray(BIG)], False),
        (False, [BIG, b"more"], False),
    ],
    ids=["near", "distant", "mutable", "with more to come"],
)
def test_an_emulator_is_spared_composing_what_is_written_at_once(
    gcs, monkeypatch, is_distant, pieces, is_whole
):
    monkeypatch.setattr(gcs.fs.table.plugin.client, "limits", GcsClient.limits)
    monkeypatch.setattr(Link, "is_distant", is_distant)
    with gcs.watching() as requests, gcs.fs.open(gcs / "f", "wb") as file:
        file.writelines(pieces)
    assert (len(requests) == 1) == is_whole
    assert gcs.contents() == {"f": b"".join(pieces)}


def test_an_append_whose_parts_are_larger_than_a_single_put(gcs, monkeypatch):
    gcs.put("f", BIG[:500_000])
    client = gcs.fs.table.plugin.client
    monkeypatch.setattr(client, "limits", client.limits._replace(max_put=200, min_part=100))
    with gcs.fs.open(gcs / "f", "ab") as file:
        file.write(BIG[500_000:502_000])
    assert gcs.contents() == {"f": BIG[:502_000]}


def test_a_file_takes_the_options_of_s3fs_and_gcsfs(store):
    s3fs, gcsfs = (
        {"CacheControl": "no-cache"},
        {"fixed_key_metadata": {"cache_control": "no-cache"}},
    )
    store.fs.write_bytes(store / "f", b"", **(s3fs if store.scheme == "s3" else gcsfs))
    assert "no-cache" in store.fs.stat(store / "f").extra.values()
    with pytest.raises(OSError, match="colour"):
        store.fs.write_bytes(store / "f", b"", colour="red")


def test_metadata_stays_text(store):
    metadata = {"note": "é\r\nx-injected: 1", "empty": ""}
    with store.watching() as requests:
        store.fs.write_bytes(store / "f", b"", metadata=metadata)
    assert "x-injected" not in requests[0].headers
    with store.fs.open(store / "f", "ab") as file:
        file.write(b"more")
    extra = store.fs.stat(store / "f").extra
    assert (extra.get("Metadata") or extra["metadata"])["note"] == metadata["note"]
    with pytest.raises(ValueError, match="content type"):
        store.fs.open(store / "f", "wb", content_type="a\r\nb: c")


@SIZES
def test_exclusive_create_loses_to_a_rival_who_came_after_the_open(store, data):
    file = store.fs.open(store / "f", "xb")
    file.write(data)
    store.put("f", b"rival")
    with pytest.raises(FileExistsError):
        file.close()
    with pytest.raises(FileExistsError):
        store.fs.open(store / "f", "xb")
    assert store.contents() == {"f": b"rival"}


@SIZES
def test_append_keeps_bytes_and_attributes(store, data):
    store.fs.write_bytes(store / "f", data, content_type="a/b", metadata={"k": "v"})
    with store.fs.open(store / "f", "ab") as file:
        assert file.tell() == len(data)
        file.write(b"new")
    assert store.contents() == {"f": data + b"new"}
    assert store.attributes("f") == ("a/b", {"k": "v"})


@pytest.mark.parametrize("size", [MIB, 5 * MIB - 1, 5 * MIB, 5 * MIB + 1])
def test_append_around_the_smallest_part_keeps_tags(s3, size):
    s3.put("f", BIG[:size], Tagging="a=b%20c", CacheControl="no-cache")
    with s3.fs.open(s3 / "f", "ab") as file:
        file.write(b"new")
    assert s3.get("f") == BIG[:size] + b"new"
    where = {"Bucket": s3.bucket, "Key": "f"}
    assert s3.sdk.get_object_tagging(**where)["TagSet"] == [{"Key": "a", "Value": "b c"}]
    assert s3.sdk.head_object(**where)["CacheControl"] == "no-cache"


def test_append_adds_to_metadata_and_keeps_headers_that_are_not_ascii(store):
    name = 'attachment; filename="é.txt"'
    options = {"ContentDisposition": name} if store.scheme == "s3" else {}
    store.fs.write_bytes(store / "f", b"old", metadata={"a": "1"}, **options)
    with store.fs.open(store / "f", "ab", metadata={"b": "2"}) as file:
        file.write(b"new")
    assert store.attributes("f")[1] == {"a": "1", "b": "2"}
    assert options.items() <= store.fs.stat(store / "f").extra.items()


def test_an_appender_that_may_not_read_is_told_so(store):
    store.put("f", b"old")

    def no_reading(request, forward):
        return Reply(403) if request.method == "GET" else forward(request)

    with store.watching(no_reading), pytest.raises(PermissionError):
        store.fs.open(store / "f", "ab").close()
    assert store.get("f") == b"old"


def test_append_and_sync_send_only_new_bytes(store):
    store.put("f", expected := BIG[: 6 * MIB])
    with store.watching() as requests, store.fs.open(store / "f", "ab") as file:
        for line in (b"one\n", b"two\n"):
            file.write(line)
            file.sync()
            assert store.get("f") == (expected := expected + line)
    assert sent(requests) < 4000


def test_syncs_carry_a_small_file_past_the_smallest_part(store):
    with store.fs.open(store / "f", "wb") as file:
        for end in (2, 4, 6, 8):
            file.write(BIG[(end - 2) * MIB : end * MIB])
            file.sync()
            assert store.get("f") == BIG[: end * MIB]


def test_nothing_new_is_not_written_again(store):
    with store.watching() as requests, store.fs.open(store / "f", "wb") as file:
        file.write(b"data")
        file.sync()
        file.sync()
    assert len(requests) == 1


def test_gcs_waits_out_its_limit_of_one_write_a_second(gcs, monkeypatch):
    clock, written = [0.0], []
    monkeypatch.undo()
    monkeypatch.setattr(
        "tffs.plugins.objectstore.retry.sleep", lambda s: clock.append(clock[-1] + s)
    )

    def limit(request, forward):
        if request.path.endswith("/compose"):
            if written and clock[-1] - written[-1] < 1:
                return Reply(429)
            written.append(clock[-1])
        return forward(request)

    with gcs.watching(limit), gcs.fs.open(gcs / "f", "wb") as file:
        for _ in range(4):
            file.write(b"x")
            file.sync()
    assert gcs.get("f") == b"xxxx"


@pytest.mark.parametrize("old", [None, b"old", BIG[: 6 * MIB]], ids=["absent", "small", "large"])
def test_of_two_rival_appenders_the_second_is_told(store, old):
    if old:
        store.put("f", old)
    first, second = store.fs.open(store / "f", "ab"), store.fs.open(store / "f", "ab")
    first.write(b"first")
    second.write(b"other")
    first.close()
    with pytest.raises(OSError, match="someone else") as caught:
        second.close()
    assert caught.value.code is Code.ABORTED
    assert store.contents() == {"f": (old or b"") + b"first"}


@SIZES
def test_an_exception_discards_what_was_not_synced(store, data):
    with pytest.raises(KeyError), store.fs.open(store / "f", "wb") as file:
        file.write(b"synced")
        file.sync()
        file.write(data)
        raise KeyError
    assert store.contents() == {"f": b"synced"}


def test_an_exception_discards_through_gzip(store):
    store.put("f", b"old")
    with (
        pytest.raises(KeyError),
        store.fs.open(store / "f", "wb") as raw,
        gzip.open(raw, "wt") as file,
    ):
        file.write("new")
        raise KeyError
    assert store.contents() == {"f": b"old"}


def test_discard_removes_the_parts(store):
    file = store.fs.open(store / "f", "wb")
    file.write(BIG)
    file.discard()
    assert store.keys() == []


def test_a_writer_that_was_throttled_stays_failed(store):
    store.put("f", b"old")

    def throttle(request, forward):
        return (
            Reply(503)
            if request.method == "POST" and "batch" not in request.path
            else forward(request)
        )

    file = store.fs.open(store / "f", "wb")
    with store.watching(throttle), pytest.raises(OSError, match="503"):
        file.write(BIG)
        file.sync()
    with pytest.raises(OSError, match="earlier write failed"):
        file.close()
    assert store.contents() == {"f": b"old"}


@pytest.mark.parametrize("service", ["minio", "gcs"])
@pytest.mark.parametrize("data", [BIG[:2000], BIG], ids=["small", "parts"])
def test_a_body_damaged_on_the_way_is_sent_again(request, service, data):
    store, damaged = request.getfixturevalue(service), []

    def damage_once(request, forward):
        if len(request.body) >= 2000 and not damaged:
            damaged.append(request)
            request.body = (
                request.body[:1000] + bytes([request.body[1000] ^ 1]) + request.body[1001:]
            )
        return forward(request)

    with store.watching(damage_once):
        store.fs.write_bytes(store / "f", data)
    assert damaged
    assert store.contents() == {"f": data}


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_leaves_its_parents_upload_alone(store):
    with store.fs.open(store / "f", "wb") as file:
        file.write(BIG)
        if not (child := os.fork()):
            try:
                file.close()
                store.fs.write_bytes(store / "child", b"own")
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        assert store.fs.listdir(store.root) == ["child"]
    assert store.contents() == {"child": b"own", "f": BIG}


@pytest.mark.parametrize(
    ("ending", "published"),
    [("", True), ("raise KeyboardInterrupt", False)],
    ids=["exit", "Ctrl-C"],
)
def test_a_writer_left_open_at_exit(store, ending, published):
    program = f"""
import tffs
file = tffs.filesystem({store.scheme!r}, **{store.options!r}).open({store / "f"!r}, "wb")
file.write(bytes({len(BIG)}))
{ending}"""
    subprocess.run([sys.executable, "-c", program], check=published, capture_output=True)
    assert store.contents() == ({"f": bytes(len(BIG))} if published else {})
