"""A search of many directories may list their whole tree, and must find the same either way."""

import random

import fsspec
import pytest
from support.relay import Reply
from support.stores import s3_store

from tffs import parallel
from tffs.defaults import survey
from tffs.patterns import ANY_DEPTH

PARTS = ["*", "*", "**", "a", "b", "a*", "[ab]", "*.txt"]


def fill(store, names):
    parallel.each(lambda name: store.put(name, b""), names, 4)


def backend(store):
    return fsspec.filesystem(f"tffs+{store.scheme}", **store.options)


@pytest.fixture
def s3(moto_endpoint):
    """Unlike S3, MinIO cannot hold `a//b`, or list below a name that is also a file."""
    with s3_store(moto_endpoint) as store:
        yield store


@pytest.fixture
def eagerly(monkeypatch):
    monkeypatch.setattr(survey, "MANY_DIRECTORIES", 2)


@pytest.mark.parametrize("odd_names", [[], ["a//b", "b/a//a/b"]])
def test_the_same_is_found_either_way(store, monkeypatch, odd_names):
    chance, fs = random.Random(0), backend(store)
    names = {"/".join(chance.choices(["a", "b", "ab", "c.txt"], k=k)) for k in [1, 2, 3, 4] * 8}
    fill(store, [*names, "ab/empty/", *odd_names])
    patterns = ["/".join(chance.choices(PARTS, k=k)) for k in [2, 3, 4] * 5]

    def search(threshold):
        monkeypatch.setattr(survey, "MANY_DIRECTORIES", threshold)
        with store.watching() as requests:
            found = [
                *(store.fs.glob(store / p, recursive=True) for p in patterns),
                *(store.fs.glob(store / p) for p in patterns[:5]),
                *(fs.glob(f"{store.bucket}/{p}") for p in patterns[5:]),
                *(fs.glob(f"{store.bucket}/{p}", withdirs=False) for p in patterns[5:10]),
                *(fs.find(store.bucket, depth, withdirs=True) for depth in (2, 3)),
                fs.find(store.bucket, 2, prefix="a"),
            ]
        return found, len(requests)

    (by_levels, many), (surveyed, few) = search(10**9), search(2)
    assert surveyed == by_levels
    assert odd_names or few < many * 2 / 3


def test_many_small_directories_take_one_more_listing(s3):
    names = [f"day={day:03}/part" for day in range(survey.MANY_DIRECTORIES)]
    fill(s3, [*names, "other/part"])
    with s3.watching() as requests:
        assert s3.fs.glob(s3 / "day=*/*") == [s3 / name for name in names]
    assert [request.query["prefix"] for request in requests] == ["day=", "day="]


def test_a_last_level_that_is_spelled_out_means_the_file_and_not_its_namesake(s3, eagerly):
    fill(s3, ["a/x", "a/x/in", "b/x"])
    fs, pattern = backend(s3), f"{s3.bucket}/*/x"
    assert all("ContentType" in info for info in fs.glob(pattern, detail=True).values())
    fs.rm(pattern, recursive=True)
    assert s3.keys() == ["a/x/in"]


def test_a_directory_does_not_hide_the_file_of_its_name(s3):
    fill(s3, ["d/x", "d/x/in"])
    fs, files = backend(s3), [f"{s3.bucket}/d/x", f"{s3.bucket}/d/x/in"]
    assert fs.expand_path(f"{s3.bucket}/d", recursive=True, withdirs=False) == files
    assert list(fs.cat(f"{s3.bucket}/d", recursive=True)) == files


def test_buckets_are_not_surveyed(s3):
    with s3.watching() as requests:
        assert survey.Survey(s3.fs.table, "s3://", [ANY_DEPTH], False).instead_of(10**6) is None
    assert requests == []


def test_a_thick_tree_is_given_up_once(s3, eagerly, monkeypatch):
    monkeypatch.setattr(survey, "_DIRECTORIES_ON_TRUST", 0)
    fill(s3, [f"{a}/{b}/{n}" for a in "ab" for b in "ab" for n in range(20)])
    with s3.watching() as requests:
        assert len(s3.fs.glob(s3 / "*/*/7*")) == 4
    assert sorted("delimiter" in request.query for request in requests) == [False] + 7 * [True]


def test_a_key_that_may_list_only_by_levels(s3, eagerly):
    fill(s3, ["a/f", "b/f"])

    def only_levels(request, forward):
        return forward(request) if "delimiter" in request.query else Reply(403)

    with s3.watching(only_levels):
        assert s3.fs.glob(s3 / "*/*") == [s3 / "a/f", s3 / "b/f"]
