import errno
import os

import pytest
from support.command import plant, survey

import tffs
from tffs.cli import checksums
from tffs.plugins.local import LocalPlugin

TREE = {"f": "one", "sub/g": "two", "sub/zero": "", "empty/": ""}


def changes(cli, *args):
    return cli("sync", "--verbose", *args).stdout.splitlines()


def test_only_what_differs_is_copied_either_way(cli, root):
    plant("src", TREE)
    cli("sync", "src", f"{root}/copy")
    cli("sync", f"{root}/copy", "back")
    assert survey("back") == TREE
    assert changes(cli, "src", f"{root}/copy") == changes(cli, f"{root}/copy", "back") == []

    plant("src", {"f": "ONE", "new": "three"})
    os.utime("src/f", (1, 1))  # The same size, and older than its copy.
    assert changes(cli, "src", f"{root}/copy") == [f"copy {root}/copy/{n}" for n in ("f", "new")]
    plant("back", {"sub/g": "TWO"})  # The same size, and newer than its source.
    assert changes(cli, f"{root}/copy", "back") == [f"copy back/{n}" for n in ("f", "new", "sub/g")]
    assert survey("back") == survey("src")


def test_a_change_in_the_last_byte_of_a_large_file_is_found(cli):
    start = "x" * 3 * checksums.CHUNK
    plant(".", {"src/f": start + "a", "src/g": start, "dst/f": start + "b", "dst/g": start})
    assert changes(cli, "src", "dst") == ["copy dst/f"]


@pytest.mark.parametrize("store", ["s3", "gs"])
def test_a_listed_checksum_saves_the_download(cli, request, monkeypatch, store):
    bucket = request.getfixturevalue(store)
    in_parts = "x" * (20 << 20)
    plant("src", {**TREE, "large": in_parts + "a"})
    cli("sync", "src", bucket)
    with monkeypatch.context() as patch:
        patch.delattr(tffs.filesystem(store).table, "new_random_access_file")
        assert changes(cli, "src", bucket) == changes(cli, bucket, "src") == []
    plant("src", {"large": in_parts + "b"})
    assert changes(cli, "--dry-run", "src", bucket) == [f"copy {bucket}/large"]


def test_trusting_times_skips_only_an_older_source(cli):
    plant(".", {"src/old": "1", "src/new": "1", "dst/old": "2", "dst/new": "2"})
    os.utime("src/old", (1, 1))
    os.utime("dst/new", (1, 1))
    assert changes(cli, "--trust-times", "src", "dst") == ["copy dst/new"]


def test_delete_and_dry_run(cli, root):
    plant("src", TREE)
    before = {"f": "one", "gone": "", "old/deep/h": "", "sub/extra": ""}
    plant(root, {"copy-sibling": ""} | {f"copy/{name}": text for name, text in before.items()})
    plan = cli("sync", "--delete", "--dry-run", "src", f"{root}/copy").stdout.splitlines()
    assert f"delete {root}/copy/old/deep/h" in plan
    assert survey(f"{root}/copy") == before
    assert changes(cli, "--delete", "src", f"{root}/copy") == plan
    assert survey(f"{root}/copy") == TREE
    assert tffs.exists(f"{root}/copy-sibling")


def test_nothing_is_deleted_unless_asked(cli):
    plant(".", {"src/a": "", "dst/b": ""})
    cli("sync", "src", "dst")
    assert survey("dst") == {"a": "", "b": ""}


def test_a_file_and_a_directory_trade_places(cli, root):
    plant("src", {"a": "file", "b/f": "inside"})
    plant(root, {"a/f": "inside", "b": "file"})
    assert "--delete" in cli("sync", "src", root, code=1).stderr
    cli("sync", "--delete", "src", root)
    assert survey(root) == survey("src")


def test_a_file_and_a_directory_of_one_name_are_both_kept_in_step(cli, gs):
    plant(f"{gs}/src", {"a": "file", "a/b": "inside"})
    cli("sync", f"{gs}/src", f"{gs}/copy")
    plant(f"{gs}/src", {"a/b": "changed"})
    assert changes(cli, "--delete", f"{gs}/src", f"{gs}/copy") == [f"copy {gs}/copy/a/b"]
    assert survey(f"{gs}/copy") == {"a": "file", "a/b": "changed"}
    assert "both a file and a directory" in cli("sync", f"{gs}/src", "local", code=1).stderr


def test_nothing_is_deleted_if_listing_the_source_fails(cli, disk):
    class Flaky(LocalPlugin):
        def scan(self, uri, **options):
            if uri.endswith("src"):
                yield "first", tffs.Stat()
                raise OSError(errno.ECONNRESET, "the listing broke off")
            yield from super().scan(uri, **options)

    plant(".", {"src/first": "", "file": ""})
    plant(disk, TREE)
    cli("sync", "--delete", "missing", disk, code=1)
    cli("sync", "--delete", "file", disk, code=1)
    tffs.register("file", Flaky, replace=True)
    assert "src: the listing broke off" in cli("sync", "--delete", "src", disk, code=1).stderr
    assert survey(disk) == TREE


def test_a_missing_prefix_is_not_an_empty_source(cli, s3):
    plant("dst", TREE)
    cli("sync", "--delete", f"{s3}/typo", "dst", code=1)
    assert survey("dst") == TREE


@pytest.mark.parametrize("ends", ["a a/", "a/sub a", "a a/sub", "link/sub a"])
def test_overlapping_trees_are_refused(cli, ends):
    plant("a", TREE)
    os.symlink("a", "link")
    assert "overlaps" in cli("sync", "--delete", *ends.split(), code=1).stderr
    assert survey("a") == TREE


def test_nothing_is_deleted_through_a_link(cli):
    plant(".", {"src/shared/f": "new", "outside/precious": "kept", "dst/": ""})
    os.symlink("../outside", "dst/shared")
    os.symlink("../outside", "dst/extra")
    cli("sync", "--delete", "src", "dst")
    assert survey("outside") == {"precious": "kept", "f": "new"}
    assert os.listdir("dst") == ["shared"]
    assert changes(cli, "--delete", "src", "dst") == []


def test_a_link_that_both_trees_have_is_kept_in_step_until_it_is_turned(cli):
    plant(".", {"src/v1/model": "one", "src/v2/model": "two", "dst/v1/model": "old"})
    for top in "src", "dst":
        os.symlink("v1", f"{top}/latest")
    cli("sync", "src", "dst")
    os.remove("src/latest")
    os.symlink("v2", "src/latest")
    assert "dst/latest/model: through a symbolic link" in cli("sync", "src", "dst", code=1).stderr
    assert (survey("dst/v1"), survey("dst/v2")) == ({"model": "one"}, {"model": "two"})


@pytest.mark.parametrize("holder", ["src", "dst"])
def test_what_a_link_needs_is_not_deleted(cli, holder):
    plant(".", {"src/": "", "dst/extra": "text"} | ({"src/lib": "text"} if holder == "dst" else {}))
    os.symlink("../dst/extra", f"{holder}/lib")
    assert "dst/extra: through" in cli("sync", "--delete", "src", "dst", code=1).stderr
    assert tffs.read_bytes("dst/extra") == b"text"


def test_one_run_deletes_all_extras_and_keeps_what_that_empties(cli, gs):
    plant("src", {"emptied/": ""})
    plant(gs, dict.fromkeys(["emptied/f", "x", "x/y", "a//b"], "extra"))
    cli("sync", "--delete", "src", gs)
    assert survey(gs) == {"emptied/": ""}


def test_deleting_from_all_buckets_needs_the_flag(cli, s3):
    os.mkdir("empty")
    assert "--no-preserve-root" in cli("sync", "-n", "--delete", "empty", "s3://", code=1).stderr
