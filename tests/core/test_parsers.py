"""The URI and glob parsers, against the standard library and the C library."""

import ctypes
import fnmatch
import glob
import itertools
import re
from pathlib import PurePosixPath
from urllib.parse import urlsplit

import pytest
from core.helpers import make_tree
from hypothesis import given, settings
from hypothesis import strategies as st

import tffs
from tffs import patterns, uris

names = st.text("ab %+:~[*é\\\n.", min_size=1, max_size=4).filter(lambda name: name != ".")
paths = st.lists(names, min_size=1, max_size=4)
slashes = st.sampled_from(["", "/", "//"])


@given(st.sampled_from(["s3", "S3A", "Gcs", "a+b.c-d"]), paths, slashes)
def test_a_uri_splits_as_urllib_splits_it(scheme, parts, tail):
    path = "/".join(parts).replace("\n", "n")  # urllib drops line breaks.
    oracle = urlsplit(f"{scheme}://bucket/{path}")
    meant = {"s3a": "s3", "gcs": "gs"}.get(oracle.scheme, oracle.scheme)
    parsed = uris.parse(f"{scheme}://bucket/{path}{tail}")
    assert parsed == (meant, f"{meant}://{oracle.netloc}{oracle.path}")


@given(st.sampled_from(["", "file://", "x://bucket"]), paths, slashes)
def test_parts_of_a_path_are_what_pathlib_says(prefix, parts, tail):
    path = PurePosixPath("/top", *parts)
    uri = uris.parse(f"{prefix}{path}{tail}")[1]
    assert (uri, uris.name(uri)) == (f"{prefix}{path}", path.name)
    assert uris.parent(uri) == f"{prefix}{path.parent}"
    assert uris.join(uris.parent(uri), path.name) == uri


@given(paths, paths)
def test_is_inside_is_what_pathlib_says(one, other):
    inner, outer = PurePosixPath("/", *one), PurePosixPath("/", *other[:1])
    assert uris.is_inside(str(inner), str(outer)) == (outer in inner.parents)


@given(st.text("s3:/.~ \0", max_size=10))
def test_any_text_is_refused_or_parses_to_a_fixed_point(text):
    try:
        scheme, uri = uris.parse(text)
    except ValueError, FileNotFoundError:
        assert not text or "\0" in text
    else:
        assert uris.parse(uri) == (scheme, uri)


def fits(pattern, name, **options):
    start, levels = patterns.parse(pattern, **options)
    return bool(levels[0].matches(name)) if levels else name == start


NAMES = ["".join(name) for n in (1, 2, 3) for name in itertools.product("ab-]\\", repeat=n)]
TOKENS = r"a b - ] * ? \* \\ \a [ab] [!a] [^b] [a-b] [b-a] []a] [!]] [a-] [\]] [\--a]"


@settings(max_examples=300)
@given(st.lists(st.sampled_from(TOKENS.split()), min_size=1, max_size=5).map("".join))
def test_the_abis_syntax_matches_as_the_c_library_does(pattern):
    c_fnmatch = ctypes.CDLL(None).fnmatch
    expected = [name for name in NAMES if c_fnmatch(pattern.encode(), name.encode(), 0) == 0]
    assert [name for name in NAMES if fits(pattern, name)] == expected


@settings(max_examples=300)
@given(st.text("ab*?[]!\\", min_size=1, max_size=7))
def test_without_escapes_any_text_matches_as_fnmatch_does(pattern):
    expected = [name for name in NAMES if fnmatch.fnmatchcase(name, pattern)]
    assert [name for name in NAMES if fits(pattern, name, escapes=False)] == expected


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    top = tmp_path_factory.mktemp("tree")
    make_tree(top, {"/".join(p): b"" for p in itertools.product(["a", "ab"], "ab", ["a", "ba"])})
    return top


@given(
    st.lists(st.sampled_from(["a", "b", "*", "a*", "?", "**"]), max_size=3), st.sampled_from("a*")
)
def test_glob_finds_what_pythons_glob_finds(tree, levels, last):
    pattern = "/".join([str(tree), *levels, last])
    expected = sorted(set(glob.glob(pattern, recursive=True)))
    assert tffs.glob(pattern, recursive=True) == expected
    assert tffs.glob(f"prim://{pattern}", recursive=True) == [f"prim://{path}" for path in expected]


@pytest.mark.parametrize(
    "unit", ["*a", "*?", "[", "[!", "[\\", "\\", "*[a-z]", "[[:a:]]", "[a&&b]", "(a+)+", "[a--b]"]
)
@pytest.mark.filterwarnings("error")
def test_a_hostile_pattern_of_the_greatest_length_gets_its_answer(unit):
    """Backtracking would need more steps than the universe has seen."""
    pattern = unit * (patterns.MAX_LENGTH // len(unit) - 1) + "b"
    assert not fits(pattern, "a" * 3000)


def test_many_any_depth_levels_take_quadratic_steps_at_worst():
    steps = []
    level = patterns.Level("", lambda name: steps.append(name) or re.fullmatch("a", name))
    assert not patterns.matches([patterns.ANY_DEPTH, level] * 30, ["a"] * 100 + ["b"])
    assert len(steps) <= 30 * 101
