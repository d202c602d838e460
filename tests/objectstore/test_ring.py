"""A copy out of a store, whose pieces go round in one buffer."""

import pytest
from support.relay import Reply
from support.stores import MIB, fetched, noise

from tffs import transfer
from tffs.defaults.places import Place
from tffs.errors import Code
from tffs.plugins.objectstore.reading import ring

DATA = noise(5 * MIB + 123)


@pytest.fixture(autouse=True)
def small_ring(monkeypatch):
    monkeypatch.setattr(ring, "MAX_AHEAD", MIB)
    monkeypatch.setattr(ring, "MAX_BLOCK", 300_000)  # It does not divide the ring.


@pytest.mark.parametrize("size", [0, MIB - 1, MIB, MIB + 1, 2 * MIB, 2 * MIB + 1, len(DATA)])
@pytest.mark.parametrize("is_far", [False, True])
def test_each_byte_is_fetched_once_and_lands_in_its_place(store, request, tmp_path, size, is_far):
    if is_far:
        request.getfixturevalue("far_away")
    store.put("f", DATA[:size])
    told = []
    with store.watching() as requests:
        store.fs.copy(store / "f", f"file://{tmp_path}/f", progress=told.append)
    assert (tmp_path / "f").read_bytes() == DATA[:size]
    assert (sum(told), fetched(requests)) == (size, max(size, MIB))


def test_no_more_is_asked_for_than_the_ring_holds(store, tmp_path):
    store.put("f", DATA)
    written, ahead = [], []

    def note(count):
        ahead.append(fetched(requests) - sum(written) - count)
        written.append(count)

    with store.watching() as requests:
        store.fs.copy(store / "f", f"file://{tmp_path}/f", progress=note)
    assert max(ahead) <= MIB


def test_a_target_that_keeps_what_it_is_given_gets_its_own_bytes(s3, gcs):
    s3.put("f", DATA)
    transfer.copy(Place(s3.fs.table, s3 / "f"), Place(gcs.fs.table, gcs / "f"))
    assert gcs.get("f") == DATA


def test_an_object_that_is_replaced_meanwhile_leaves_the_target_alone(store, tmp_path):
    store.put("f", DATA)
    (tmp_path / "f").write_bytes(b"old")
    with pytest.raises(OSError) as caught:
        store.fs.copy(
            store / "f", f"file://{tmp_path}/f", progress=lambda _: store.put("f", DATA[::-1])
        )
    assert (caught.value.code, caught.value.filename) == (Code.ABORTED, store / "f")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_first_block_that_breaks_off_for_good_is_asked_for_again(store, far_away, tmp_path):
    store.put("f", DATA)

    def refuse_to_resume(request, forward):
        if request.headers["range"] == f"bytes=1000-{MIB - 1}":
            return Reply(403)
        reply = forward(request)
        if len(requests) == 1:
            reply.cut_at = 1000
        return reply

    with store.watching(refuse_to_resume) as requests:
        store.fs.copy(store / "f", f"file://{tmp_path}/f")
    assert (tmp_path / "f").read_bytes() == DATA
    assert sum(request.headers["range"].startswith("bytes=0-") for request in requests) == 2
