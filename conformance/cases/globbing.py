"""Patterns."""

import re

from ..calls import NOT_FOUND, OK, REFUSED, Answer, check
from ..catalog import case
from ..trees import DIR, Tree
from ..trial import Trial


def attempt_glob(t: Trial, pattern: str) -> Answer:
    folder = re.sub(r"[*?[\\]", r"\\\g<0>", t.folder)
    whole = f"{folder}/{pattern}" if pattern else folder
    call = f"get_matching_paths({pattern!r})"
    return t.record("get_matching_paths", call, lambda: t.ops.get_matching_paths(whole))


def expect_matches(t: Trial, pattern: str, paths: list[str]) -> None:
    answer = attempt_glob(t, pattern)
    # The folder is left out of the message, but a path that lacks it is not taken for a match.
    found = [uri.replace(t.folder, "<folder>", 1) for uri in answer.result()]
    check(answer.call, sorted(found), sorted(f"<folder>/{path}".rstrip("/") for path in paths))


def _tree(paths: str) -> Tree:
    return {path.rstrip("/"): DIR if path.endswith("/") else b"x" for path in paths.split()}


# The files and directories, the pattern, and what matches.
_PATTERNS = {
    "prefix": ("a1 a2 b1 ba", "a*", "a1 a2", "Matches are whole URIs, with their scheme."),
    "empty_directory": ("", "a*", "", "No match in an empty directory is OK, with no entries."),
    "no_match": ("a1 a2 b1 b2", "?x*", "", "A pattern that fits nothing is OK, with no entries."),
    "literal_file": ("a ab", "a", "a", "A pattern with no wildcard matches that file alone."),
    "literal_missing": ("ab", "a", "", "A missing path with no wildcard matches nothing."),
    "everything": ("f d/ e/f", "*", "f d e", "`*` matches files and directories, on one level."),
    "star_empty": ("a ab b", "a*", "a ab", "`*` also matches no characters."),
    "star_hidden": (".f g", "*", ".f g", "`*` matches names that begin with a dot."),
    "suffix": (
        "a.c a.cc axc",
        "*.c",
        "a.c",
        "A pattern must fit the whole name, and `.` is a dot.",
    ),
    "stars": ("abab aab ba abx", "*a*b", "abab aab", "Several `*` try every way to fit."),
    "star_stops_at_slash": ("ab a/b", "a*b", "ab", "`*` does not match a slash."),
    "question": ("a ab abc", "a?", "ab", "`?` matches exactly one character."),
    "question_stops_at_slash": ("axb a/b", "a?b", "axb", "`?` does not match a slash."),
    "class": ("a b c ac", "[ac]", "a c", "`[...]` matches one of its characters."),
    "range": ("0 1 3 4 -", "[1-3]", "1 3", "A range includes both its ends."),
    "negation": ("a b c", "[^a]", "b c", "`[^...]` matches one character that is not listed."),
    "escape": ("a*1 ab1", "a\\*?", "a*1", "A backslash makes a wildcard an ordinary character."),
    "regex_marks": ("a+(b) aab", "a+(b)*", "a+(b)", "`+` and parentheses are ordinary characters."),
    "braces": ("{a,b} a b", "{a,b}*", "{a,b}", "Braces are ordinary characters."),
    "case": ("Ab ac", "a*", "ac", "Matching tells upper from lower case."),
    "in_directory": ("d/f d/g dx/f f", "d/*", "d/f d/g", "`d/*` matches what is in `d` alone."),
    "directory_level": ("a/f b/f c/g f", "*/f", "a/f b/f", "A wildcard may stand for a directory."),
    "many_levels": (
        "a/b/f a/c/g a/f d/b/f/x",
        "*/*/f",
        "a/b/f d/b/f",
        "Each level has its wildcard.",
    ),
    "odd_directory": ("[d]/f d/g", "*/?", "[d]/f d/g", "A matched name is not taken as a pattern."),
    "missing_directory": ("f", "missing/*", "", "Nothing matches below a missing directory."),
}
for name, (files, pattern, matches, contract) in _PATTERNS.items():
    case(
        f"glob.{name}",
        contract,
        _tree(files),
        only_reads=True,
        pattern=pattern,
        paths=matches.split(),
    )(expect_matches)


@case(
    "glob.literal_directory",
    "A directory's own URI matches that directory alone.",
    _tree("a b"),
    only_reads=True,
)
def literal_directory(t: Trial) -> None:
    expect_matches(t, "", [""])


@case("glob.below_file", "Nothing matches below a file.", _tree("f"), only_reads=True)
def below_file(t: Trial) -> None:
    if (answer := attempt_glob(t, "f/*").expect(OK, REFUSED, NOT_FOUND)).ok:
        check(answer.call, answer.value, [])


@case(
    "glob.one_after_another",
    "Each of several patterns in one directory finds its own files.",
    _tree("train-1 train-2 test-1"),
    only_reads=True,
)
def one_after_another(t: Trial) -> None:
    expect_matches(t, "train-*", ["train-1", "train-2"])
    expect_matches(t, "test-*", ["test-1"])


@case(
    "glob.then_listing",
    "A listing is the same after a search as before it.",
    _tree("a/f b/c/f e/ g"),
    only_reads=True,
)
def then_listing(t: Trial) -> None:
    t.expect_children("", ["a", "b", "e", "g"])
    expect_matches(t, "*/*/f", ["b/c/f"])
    t.expect_tree(_tree("a/f b/c/f e/ g"))
