import json
import os
from pathlib import Path

import pytest
from support.command import plant

from tffs.cli import reading

TREE = {"b.txt": "hello", "a/one.csv": "1", "a/deep/two.csv": "22", "empty/": ""}


def test_ls(cli, root):
    plant(root, TREE)
    assert cli("ls", root).stdout == "a/\nb.txt\nempty/\n"
    everything = ["a/", "a/deep/", "a/deep/two.csv", "a/one.csv", "b.txt", "empty/"]
    assert cli("ls", "-R", f"{root}/").stdout.splitlines() == everything
    assert cli("ls", f"{root}/empty").stdout == ""
    several = cli("ls", f"{root}/b.txt", f"{root}/a/deep").stdout
    assert several == f"{root}/b.txt\n{root}/a/deep/two.csv\n"
    listed = {item["name"]: item for item in json.loads(cli("ls", "--json", root).stdout)}
    assert (listed["a"]["type"], listed["b.txt"]["type"]) == ("directory", "file")
    assert (listed["b.txt"]["size"], listed["b.txt"]["uri"]) == (5, f"{root}/b.txt")


def test_long_listing(cli):
    plant(".", {"f": "x" * 1536})
    os.utime("f", (0, 86400))
    assert cli("ls", "-l").stdout.split() == ["1536", "1970-01-02T00:00:00Z", "f"]
    assert cli("ls", "-lh").stdout.split()[0] == "1.5K"


def test_a_bucket_is_listed_in_batches(cli, s3, monkeypatch):
    monkeypatch.setattr(reading, "SORTED_AT_ONCE", 2)
    plant(s3, dict.fromkeys("abcde", ""))
    assert cli("ls", s3).stdout.split() == list("abcde")


def test_cat_stat_du_and_glob(cli, root):
    plant(root, TREE)
    assert cli("cat", f"{root}/b.txt", "-", f"{root}/a/one.csv", input="+").stdout == "hello+1"
    assert "type: file\nsize: 5\n" in cli("stat", f"{root}/b.txt").stdout
    assert json.loads(cli("stat", "--json", f"{root}/a").stdout)["type"] == "directory"
    assert cli("du", "-sh", root, f"{root}/b.txt").stdout == f"8\t{root}\n5\t{root}/b.txt\n"
    assert cli("glob", f"{root}/*/*.csv").stdout == f"{root}/a/one.csv\n"
    assert cli("glob", f"{root}/**/t*").stdout == f"{root}/a/deep/two.csv\n"
    assert cli("glob", f"{root}/*.none").stdout == ""


@pytest.mark.parametrize("command", ["ls", "cat", "stat", "du", "rm"])
def test_a_missing_uri_is_one_line_that_names_it(cli, root, command):
    result = cli(command, f"{root}/missing", code=1)
    assert result.stdout == ""
    assert result.stderr.startswith(f"tffs: {root}/missing: No such file")
    assert result.stderr.count("\n") == 1


def test_one_bad_uri_does_not_stop_the_others(cli):
    plant(".", {"f": "text"})
    assert cli("cat", "missing", "f", code=1).stdout == "text"
    assert [i["name"] for i in json.loads(cli("ls", "--json", "no", "f", code=1).stdout)] == ["f"]


def test_names_are_literal(cli, root):
    odd = ["*", "a b", "50%20", "x[1]", "#?", "é"]
    plant(root, {name: name for name in odd})
    assert sorted(cli("ls", root).stdout.splitlines()) == sorted(odd)
    assert cli("cat", *(f"{root}/{name}" for name in odd)).stdout == "".join(odd)


def test_a_name_that_is_not_utf8_survives(cli):
    name = os.fsdecode(b"caf\xe9")
    plant("old", {name: "text"})
    cli("cp", "-r", "old", "new")
    assert cli("ls", "new").stdout_bytes == b"caf\xe9\n"
    assert json.loads(cli("ls", "--json", "new").stdout)[0]["name"] == name
    assert Path("new", name).read_text() == "text"
    assert "caf\\xe9" in cli("cat", name, code=1).stderr


@pytest.mark.parametrize("command", ["ls", "stat", "du"])
def test_an_unknown_scheme_does_not_stop_the_others(cli, command):
    plant(".", {"file": "text"})
    result = cli(command, "nope://x", "file", code=1)
    assert "file" in result.stdout and "unknown scheme 'nope'" in result.stderr
