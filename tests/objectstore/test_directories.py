import errno
import itertools
import threading
import urllib.request
import uuid
from dataclasses import replace
from functools import partial
from urllib.parse import unquote

import pytest
from support.relay import Reply
from support.stores import MIB, noise

import tffs
from tffs.defaults import walking
from tffs.plugins.objectstore import keys
from tffs.plugins.s3 import listings

ODD = ["#a", "a b", "a+b", "a%20b", "a?b=c&d", "[1].txt", "é☃", "<&>'\"", " a ", "a\\b", "*", "~"]


def fill(store, *names):
    for name in names:
        store.put(name, b"" if name.endswith("/") else name.encode())


def test_odd_names_work_in_every_call(store):
    fs = store.fs
    for name in ODD:
        fs.write_bytes(store / f"d {name}/{name}", name.encode())
    assert store.contents() == {f"d {name}/{name}": name.encode() for name in ODD}
    assert fs.listdir(store.root) == sorted(f"d {name}" for name in ODD)
    for name in ODD:
        assert fs.listdir(store / f"d {name}") == [name]
        fs.rename(store / f"d {name}/{name}", store / f"moved/{name}")
        assert fs.read_bytes(store / f"moved/{name}") == name.encode()
    fs.rmtree(store / "moved")
    assert store.keys() == []


@pytest.mark.parametrize("name", ["d//f", "/f", "d/../f", "d/./f", "d/a\x01\rb"])
def test_names_that_no_disk_could_hold_are_listed_usably(name, s3):
    try:
        fill(s3, name, "d/other")
    except s3.sdk.exceptions.ClientError:  # MinIO keeps objects on a disk, and refuses these.
        with pytest.raises(OSError, match="Invalid"):
            s3.fs.write_bytes(s3 / name, b"")
        return
    walked = [f"{top}/{file}" for top, _, files in s3.fs.walk(s3.root) for file in files]
    scanned = [entry.uri for entry in s3.fs.scandir(s3.root, recursive=True) if not entry.is_dir]
    assert sorted(walked) == sorted(scanned) == sorted(s3 / key for key in s3.contents())
    assert {s3.fs.read_bytes(uri) for uri in walked} == {name.encode(), b"d/other"}
    s3.fs.rmtree(s3.root)
    assert not s3.fs.exists(s3.root)


def test_a_remote_name_cannot_steer_a_download(gcs, tmp_path):
    fill(gcs, "d/../../escaped")
    with pytest.raises(OSError, match=r"'\.\.'"):
        gcs.fs.copy(gcs / "d", tmp_path / "a" / "b")
    assert not list(tmp_path.rglob("escaped"))


@pytest.mark.parametrize(
    ("name", "number"), [("x" * 1025, errno.ENAMETOOLONG), ("\udcff", errno.EILSEQ)]
)
def test_impossible_names_are_refused_with_no_request(store, name, number):
    with store.watching() as requests, pytest.raises(OSError) as caught:
        store.fs.write_bytes(store / name, b"")
    assert (caught.value.errno, requests) == (number, [])


def test_a_marker_is_an_empty_directory_everywhere(store):
    fill(store, "theirs/")
    store.fs.mkdir(store / "ours")
    assert store.keys() == ["ours/", "theirs/"]
    assert list(store.fs.walk(store.root)) == [
        (store.root, ["ours", "theirs"], []),
        (store / "ours", [], []),
        (store / "theirs", [], []),
    ]
    assert [e.is_dir for e in store.fs.scandir(store.root, recursive=True)] == [True, True]
    assert store.fs.isdir(store / "ours") and store.fs.stat(store / "theirs").is_dir
    store.fs.rmdir(store / "theirs")
    assert store.keys() == ["ours/"]


def test_a_walk_lists_siblings_together_and_raises_each_error_in_its_turn(store, monkeypatch):
    clock, list_page = [1.0], store.fs.table.plugin.client.list_page

    def slowly(*args, **kwargs):
        clock[0] += 1
        return list_page(*args, **kwargs)

    monkeypatch.setattr(walking, "monotonic", lambda: clock[0])
    monkeypatch.setattr(store.fs.table.plugin.client, "list_page", slowly)
    fill(store, "a/f", "b/f", "denied/f", "pruned/f")
    walk, together = store.fs.walk(store.root), threading.Barrier(3, timeout=20)
    next(walk)[1].remove("pruned")

    def when_all_have_come(request, forward):
        together.wait()
        return Reply(403) if "denied" in request.target else forward(request)

    with store.watching(when_all_have_come) as requests:
        assert [next(walk), next(walk)] == [(store / name, [], ["f"]) for name in "ab"]
        with pytest.raises(PermissionError, match="denied"):
            next(walk)
    assert len(requests) == 3


def test_a_walk_shows_what_its_caller_changes(store):
    fill(store, "a/f", "b/g")
    walk = store.fs.walk(store.root)
    assert [next(walk)[2], next(walk)[2]] == [[], ["f"]]
    store.fs.rename(store / "a/f", store / "b/f")
    assert list(walk) == [(store / "b", [], ["f", "g"])]


def test_a_tree_moves_whole_keeping_only_empty_markers_and_sparing_siblings(store):
    fill(store, "d/", "d/empty/", "d/full/", "d/full/f", "d/g", "d.tmp", "dd/f")
    store.fs.rename(store / "d", store / "e")
    assert store.keys() == ["d.tmp", "dd/f", "e/empty/", "e/full/f", "e/g"]
    store.fs.copy(store / "e", store / "d")
    store.fs.rmtree(store / "e")
    assert store.contents("d/") == {"d/empty/": b"", "d/full/f": b"d/full/f", "d/g": b"d/g"}
    assert store.keys("e") == []


@pytest.mark.parametrize(
    ("source", "target"), [("d/f", "d/f"), ("d", "d"), ("d", "d/x"), ("d/d", "d")]
)
def test_a_copy_never_harms_its_source(store, source, target):
    fill(store, "d/f", "d/d/g", "d/d/d/g")
    before = store.contents(source)
    with pytest.raises(OSError, match=r"itself|its source"):
        store.fs.copy(store / source, store / target)
    assert store.contents(source) == before


def test_a_move_to_a_missing_bucket_keeps_the_source_and_makes_no_bucket(s3):
    fill(s3, "d/f", "d/g")
    with pytest.raises(FileNotFoundError, match="NoSuchBucket"):
        s3.fs.rename(s3 / "d", "s3://no-such-bucket/d")
    assert s3.keys() == ["d/f", "d/g"]
    assert not s3.fs.exists("s3://no-such-bucket")


@pytest.mark.parametrize(("name", "exists"), [("missing", False), ("d", True), ("d/f", True)])
def test_far_away_after_a_miss_both_questions_are_asked_at_once(store, far_away, name, exists):
    fill(store, "d/f")
    together = threading.Barrier(2, timeout=20)

    def when_both_have_come(request, forward):
        together.wait()
        return forward(request)

    assert not store.fs.exists(store / "first")
    with store.watching(when_both_have_come) as requests:
        assert store.fs.exists(store / name) == exists
    assert len(requests) == 2


def test_far_away_a_file_ends_the_run_of_misses(store, far_away):
    fill(store, "d", "e/f")
    assert not store.fs.exists(store / "first")
    assert not store.fs.stat(store / "d").is_dir
    with store.watching() as requests:
        assert store.fs.stat(store / "e/f").size == 3
    assert sum("e/f" in unquote(request.target) for request in requests) == 1


def test_the_deletes_of_a_move_are_guarded(store):
    fill(store, "d/f", "d/g")
    versions = [store.fs.stat(store / name).version.encode() for name in ("d/f", "d/g")]
    with store.watching() as requests:
        store.fs.rename(store / "d", store / "e")
    assert all(version in requests[-1].body for version in versions)


@pytest.mark.parametrize("source", ["d", "d/f"])
def test_a_move_spares_what_was_rewritten_meanwhile(store, source):
    fill(store, "d/f")

    def rewrite_after_copy(request, forward):
        reply = forward(request)
        if "x-amz-copy-source" in request.headers or "rewriteTo" in request.path:
            store.put("d/f", uuid.uuid4().bytes)
        return reply

    with store.watching(rewrite_after_copy), pytest.raises(OSError, match="changed"):
        store.fs.rename(store / source, store / "e")
    assert store.keys("d") == ["d/f"]


@pytest.mark.parametrize("source", ["d", "d/f"])
def test_the_deletes_of_a_move_to_another_scheme_are_guarded(store, tmp_path, source):
    fill(store, "d/f")
    version = store.fs.stat(store / "d/f").version
    with store.watching() as requests:
        store.fs.rename(store / source, f"file://{tmp_path}/new")
    (delete,) = (request for request in requests if request.method == "DELETE")
    assert version in (delete.headers.get("if-match"), delete.query.get("ifGenerationMatch"))


def test_a_move_to_another_scheme_spares_a_file_that_comes_while_it_deletes(store, tmp_path):
    fill(store, "d/", "d/sub/", "d/sub/f")
    scans = itertools.count(1)

    def add_after_the_second_look(request, forward):
        reply = forward(request)
        if "1000" in request.query.values() and next(scans) == 2:
            store.put("d/late", b"")
        return reply

    with store.watching(add_after_the_second_look):
        store.fs.rename(store / "d/", f"file://{tmp_path}/new")
    assert store.keys() == ["d/", "d/late"]


@pytest.mark.parametrize("refused", [False, True], ids=["size known", "refused as too large"])
def test_a_large_copy_goes_in_parts_on_the_server(s3, monkeypatch, refused):
    s3.put("d/f", data := noise(11 * MIB + 1), ContentType="a/b", Metadata={"k": "v"})
    client = s3.fs.table.plugin.client
    limits = client.limits._replace(max_copy=MIB, max_reused_part=6 * MIB)
    monkeypatch.setattr(client, "limits", limits)
    message = "The specified copy source is larger than the maximum allowable size"
    body = f"<Error><Code>InvalidRequest</Code><Message>{message}</Message></Error>".encode()

    def refuse_whole(request, forward):
        is_whole = "x-amz-copy-source" in request.headers and not request.query
        return Reply(400, {}, body) if is_whole else forward(request)

    with s3.watching(refuse_whole) as requests:
        s3.fs.copy(*((s3 / "d/f", s3 / "e/f") if refused else (s3 / "d", s3 / "e")))
    assert sum("partNumber" in request.query for request in requests) == 2
    assert (s3.get("e/f"), s3.attributes("e/f"), s3.leftovers()) == (data, ("a/b", {"k": "v"}), [])


def test_a_rewrite_is_repeated_until_done(gcs):
    fill(gcs, "f")

    def in_two_steps(request, forward):
        if "rewriteToken" in request.query:
            return forward(request)
        return Reply(200, {}, b'{"done": false, "rewriteToken": "t"}')

    with gcs.watching(in_two_steps):
        gcs.fs.table.copy_file(gcs / "f", gcs / "g")
    assert gcs.get("g") == b"f"


def test_listings_follow_every_page_and_stream(store, monkeypatch):
    names = [f"d/{i:02}" for i in range(9)] + [f"d/s{i}/f" for i in range(4)]
    fill(store, *names)
    client = store.fs.table.plugin.client
    whole_page = client.list_page
    monkeypatch.setattr(client, "list_page", lambda *a, **k: whole_page(*a, **k | {"limit": 2}))
    assert len(store.fs.listdir(store / "d")) == 13
    with store.watching() as requests:
        entries = store.fs.scandir(store / "d", recursive=True)
        first = next(entries)
        assert len(requests) <= 2
        files = [entry for entry in (first, *entries) if not entry.is_dir]
    assert [(entry.uri, entry.size) for entry in files] == [(store / n, len(n)) for n in names]


def garble(request, forward):
    reply = forward(request)
    return replace(reply, body=reply.body.replace(b"</Key>", b"</Kez>", 1))


def test_a_short_listing_that_is_garbled_is_asked_for_again(s3):
    fill(s3, "d/a", "d/b")
    hooks = iter([garble, lambda request, forward: forward(request)])
    with s3.watching(lambda *exchange: next(hooks)(*exchange)):
        assert s3.fs.listdir(s3 / "d") == ["a", "b"]
    with s3.watching(garble), pytest.raises(OSError, match="not S3's answer to ListObjectsV2"):
        s3.fs.listdir(s3 / "d")


def test_a_page_that_is_parsed_late_is_whole_or_an_error(s3, monkeypatch):
    monkeypatch.setattr(listings, "_LONG", 0)
    fill(s3, "d/a", "d/b", "d/c")
    fetch = partial(s3.fs.table.plugin.client.list_page, keys.parse(s3 / "d/"), shallow=True)
    page = fetch(limit=2)
    assert (page.names, fetch(token=page.token).names) == (["d/a", "d/b"], ["d/c"])
    with s3.watching(garble):
        page = fetch(limit=2)
    with pytest.raises(OSError, match="the listing is not valid XML"):
        page.objects()


def test_an_empty_page_is_not_the_end(gcs):
    fill(gcs, "d/f")

    def empty_first(request, forward):
        if request.query.get("pageToken") == "a":
            return forward(request)
        return Reply(200, {}, b'{"nextPageToken": "a"}')

    with gcs.watching(empty_first):
        assert gcs.fs.isdir(gcs / "d")
        assert gcs.fs.listdir(gcs / "d") == ["f"]


def test_a_glob_sends_its_prefixes_and_lists_only_what_can_match(store):
    fill(
        store,
        *(f"{a}/{b}/{c}" for a in ("y=1", "y=2", "z") for b in "mn" for c in ("train-0", "test-0")),
    )
    with store.watching() as requests:
        assert store.fs.glob(store / "y=*/m/train-*") == [
            store / f"y={y}/m/train-0" for y in (1, 2)
        ]
    assert sorted(r.query["prefix"] for r in requests) == ["y=", "y=1/m/train-", "y=2/m/train-"]
    assert store.fs.glob(store / "z/m/test-*") == [store / "z/m/test-0"]
    before = store.fs.listdir(store.root)
    assert len(store.fs.glob(store / "**/test-0", recursive=True)) == 6
    assert store.fs.listdir(store.root) == before == ["y=1", "y=2", "z"]


def test_a_refused_delete_names_its_keys_and_the_rest_are_deleted(store):
    fill(store, "d/free", "d/locked-1", "d/locked-2")

    def refuse(request, forward):
        is_delete = request.method in ("POST", "DELETE")
        is_locked = "locked" in unquote(request.path) or b"locked" in request.body
        if is_delete and is_locked:
            return Reply(403) if request.method == "DELETE" else Reply(501)
        return forward(request)

    with store.watching(refuse), pytest.raises(PermissionError) as caught:
        store.fs.rmtree(store / "d")
    assert "locked-1" in str(caught.value) and "locked-2" in str(caught.value)
    assert store.keys() == ["d/locked-1", "d/locked-2"]


def test_buckets_are_listed_made_and_removed(store):
    name = f"made-{uuid.uuid4().hex[:8]}"
    store.fs.mkdir(root := f"{store.scheme}://{name}")
    assert name in store.fs.listdir(f"{store.scheme}://")
    with pytest.raises(FileExistsError):
        store.fs.mkdir(root)
    store.fs.rmdir(root)
    assert not store.fs.exists(root)
    with pytest.raises(OSError, match="name of a bucket"):
        store.fs.rmtree(f"{store.scheme}://")


def test_a_signed_url_needs_no_credentials(minio):
    fill(minio, "a b+c")
    with urllib.request.urlopen(minio.fs.sign(minio / "a b+c", 60)) as reply:
        assert reply.read() == b"a b+c"
    with pytest.raises(ValueError, match="seconds"):
        minio.fs.sign(minio / "f", 10**7)


def test_other_spellings_of_a_scheme(store):
    fill(store, "f")
    for scheme in {"s3": ["S3", "s3a"], "gs": ["GS", "gcs"]}[store.scheme]:
        assert store.fs.read_bytes(f"{scheme}://{store.bucket}/f") == b"f"
    assert tffs.filesystem(scheme, **store.options).listdir(f"{store.bucket}/") == ["f"]
