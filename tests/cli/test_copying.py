import itertools
import os
import random

import pytest
from support import servers
from support.command import plant, survey
from support.relay import Relay

import tffs

TREE = {"f": "one", "sub/g": "two", "sub/zero": "", "empty/": ""}
START = {"a": "A", "b": "B", "d/x": "X", "there/": ""}


@pytest.mark.parametrize(
    ("arguments", "made"),
    [
        ("a new", {"new": "A"}),
        ("a there", {"there/a": "A"}),
        ("a new/", {"new/a": "A"}),
        ("a b there", {"there/a": "A", "there/b": "B"}),
        ("-r a d new/", {"new/a": "A", "new/d/x": "X"}),
        ("-r d new", {"new/x": "X"}),
        ("-r d/ new/", {"new/x": "X"}),
        ("-r d new/", {"new/d/x": "X"}),
        ("-r d there", {"there/d/x": "X"}),
        ("-r d/ there/", {"there/d/x": "X"}),
        ("-rT d there", {"there/x": "X"}),
    ],
)
@pytest.mark.parametrize("command", ["cp", "mv"])
def test_where_a_source_goes(cli, command, arguments, made):
    plant(".", START)
    cli(command, *arguments.split())
    files = {name: text for name, text in survey(".").items() if text}
    kept = {n: t for n, t in START.items() if t and (command == "cp" or t not in made.values())}
    assert files == kept | made


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("d new", "d: Is a directory (add -r"),
        ("a b new", "new: Not a directory"),
        ("a/ new", "Not a directory"),
        ("a b/", "Not a directory"),
        ("missing new/", "missing: No such file"),
        ("a no/such/place", "no/such/place: No such file"),
        ("-r d d", "d/d"),
        ("-r d a", "a"),
        ("a nope://x", "unknown scheme 'nope'"),
    ],
)
@pytest.mark.parametrize("command", ["cp", "mv"])
def test_a_refusal_changes_nothing(cli, command, arguments, cause):
    plant(".", START)
    error = cli(command, *arguments.split(), code=1).stderr
    assert cause in error
    assert error.count("\n") == 1
    assert survey(".") == START


def test_a_dot_stands_for_the_content(cli):
    plant(".", START)
    cli("cp", "-r", "d/.", "there")
    cli("mv", "-r", "d/.", "there", code=1)
    assert survey("there") == survey("d") == {"x": "X"}


def test_a_file_survives_being_its_own_target(cli, root):
    plant(root, {"f": "text"})
    assert "itself" in cli("cp", f"{root}/f", root, code=1).stderr
    cli("mv", f"{root}/f", root)
    assert survey(root) == {"f": "text"}


def test_two_sources_of_one_name_do_not_overwrite_each_other(cli):
    plant(".", {"a/f": "first", "b/f": "second"})
    assert "another source" in cli("mv", "a/f", "missing", "b/f", "out/", code=1).stderr
    assert survey(".") == {"a/": "", "b/f": "second", "out/f": "first"}


def test_a_tree_travels_through_every_scheme(cli, s3, gs, example):
    plant("start", TREE)
    stops = [f"{s3}/a", f"{s3}/b", f"{gs}/a", f"{gs}/b", f"{example}/a", "memory:///cli", "end"]
    cli("cp", "-r", "start", stops[0])
    for old, new in itertools.pairwise(stops):
        cli("mv", "-r", old, new)
        assert survey(new) == TREE
        assert not tffs.exists(old)
    assert survey("start") == TREE


def test_standard_input_and_output(cli, root):
    data = random.Random(0).randbytes(5 << 20)
    cli("cp", "-", f"{root}/big", input=data)
    assert cli("cp", f"{root}/big", "-").stdout_bytes == data
    cli("cp", "-", f"{root}/big", input=b"")
    assert survey(root) == {"big": ""}
    assert "Is a directory" in cli("cp", "-", root, input=b"x", code=1).stderr


@pytest.mark.parametrize("command", [["cp", "-r"], ["mv", "-r"], ["sync"]])
def test_a_remote_name_cannot_leave_the_target(cli, command):
    class Hostile(type(tffs.filesystem("memory").table.plugin)):
        def scan(self, uri, **options):
            yield "../escaped", tffs.Stat(1)

    tffs.register("hostile", Hostile)
    plant("hostile://", {"d/": "", "escaped": "x"})
    os.mkdir("down")
    assert "'../escaped'" in cli(*command, "hostile:///d", "down/load", code=1).stderr
    assert survey(".") == {"down/": ""}


def test_a_copy_adds_no_directory_markers(cli, s3, s3_endpoint):
    plant(".", {"d/sub/f": "1", "g": "2"})
    cli("cp", "-r", "d", "g", f"{s3}/new/")
    plant(".", {"d/sub/f": "changed"})
    cli("sync", "d", f"{s3}/new/d")
    listing = servers.s3_client(s3_endpoint).list_objects_v2(Bucket=s3.removeprefix("s3://"))
    assert [item["Key"] for item in listing["Contents"]] == ["new/d/sub/f", "new/g"]


def test_a_tree_costs_one_request_a_file(cli, s3, s3_endpoint, monkeypatch):
    plant("few", {"sub/0": "x"})
    plant("many", {f"sub/{n}": "x" for n in range(11)})

    def requests(*arguments):
        with relay.watching() as seen:
            cli(*arguments)
        return len(seen)

    with Relay(s3_endpoint) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        for command, more in [
            ("cp -r TREE S3/TREE", 10),
            ("cp -r S3/TREE S3/TREE-copy", 10),
            ("cp -r S3/TREE TREE-back", 10),
            ("sync TREE S3/TREE", 0),
        ]:
            few, many = (
                requests(*command.replace("TREE", tree).replace("S3", s3).split())
                for tree in ("few", "many")
            )
            assert (few > 0, many - few) == (True, more), command


def test_a_slash_tells_a_prefix_from_an_object_of_its_name(cli, gs):
    plant(gs, {"x": "object", "x/f": "below"})
    assert cli("ls", f"{gs}/x/").stdout == "f\n"
    cli("cp", "-r", f"{gs}/x", "file")
    cli("sync", f"{gs}/x", "synced")
    cli("mv", "-r", f"{gs}/x/", "tree")
    assert survey(".") == {"file": "object", "synced/f": "below", "tree/f": "below"}
    assert survey(gs) == {"x": "object"}


def test_an_empty_object_does_not_hide_its_directory(cli, gs):
    plant(gs, {"x": "", "x/f": "below"})
    cli("cp", "-r", f"{gs}/x", "copy")
    assert (survey("copy"), cli("ls", f"{gs}/x").stdout) == ({"f": "below"}, "f\n")


def test_two_slashes_in_a_key_are_kept_between_buckets(cli, gs):
    plant(gs, {"old/a//b": "text"})
    cli("sync", f"{gs}/old", f"{gs}/new")
    assert tffs.read_bytes(f"{gs}/new/a//b") == b"text"


def test_linked_sources_all_move_to_another_scheme(cli, s3):
    plant(".", {"d/a-file": "f", "d/a-tree/g": "g"})
    os.link("d/a-file", "d/hard")
    os.symlink("a-file", "d/to-file")
    os.symlink("a-tree", "d/to-tree")
    cli("mv", "-r", *sorted(f"d/{name}" for name in os.listdir("d")), f"{s3}/")
    files = dict.fromkeys(["a-file", "hard", "to-file"], "f")
    assert (survey(s3), os.listdir("d")) == (files | {"a-tree/g": "g", "to-tree/g": "g"}, [])


def test_a_tree_that_is_refused_does_not_stop_the_others(cli, root):
    plant(root, {"a/f": "a", "b/f": "b", "out/a/other": "o"})
    assert "out/a" in cli("mv", "-r", f"{root}/a", f"{root}/b", f"{root}/out", code=1).stderr
    assert survey(root) == {"a/f": "a", "out/a/other": "o", "out/b/f": "b"}


def test_of_trees_that_are_merged_the_last_wins(cli, s3):
    plant(".", {"a/b/f": "x" * (9 << 20), "b/f": "last"})
    cli("cp", "-r", "a/.", "b", f"{s3}/")
    assert survey(s3) == {"b/f": "last"}


@pytest.mark.parametrize("first", ["d/f", "d/sub"])
def test_a_source_inside_another_moves_first(cli, s3, first):
    plant(".", tree := {"d/f": "f", "d/sub/g": "g"})
    cli("mv", "-r", first, "d", f"{s3}/")
    moved = {name[2:] if name.startswith(first) else name: text for name, text in tree.items()}
    assert (survey(s3), os.listdir()) == (moved, [])


@pytest.mark.parametrize("command", ["cp", "mv"])
def test_two_files_are_not_written_to_one_through_a_link(cli, s3, command):
    plant(s3, sources := {"a": "a", "b": "b"})
    plant("t", {"b": "old"})
    os.symlink("b", "t/a")
    assert "symbolic link" in cli(command, f"{s3}/a", f"{s3}/b", "t", code=1).stderr
    assert (survey(s3), survey("t")) == (sources, {"a": "old", "b": "old"})
