"""Glob patterns, compiled one path level at a time. No pattern takes exponential time."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tffs import uris
from tffs.errors import Code, from_status

MAX_LENGTH = 4096


class Level(NamedTuple):
    """What one part of a path must look like."""

    prefix: str
    """The literal text before the first wildcard: the whole name, if there is none."""
    matches: Callable[[str], object]
    is_literal: bool = False


ANY_DEPTH = Level("", lambda name: True)
"""`**`: any number of levels."""

# With and without backslash escapes. A bracket that never closes is an ordinary character.
_TOKENS = {
    True: re.compile(r"\*+|\[[!^]?+\]?+(?>(?:[^\]\\]+|\\.)*)\]|\\.|.", re.DOTALL),
    False: re.compile(r"\*+|\[[!^]?+\]?+[^\]]*+\]|.", re.DOTALL),
}
_RANGES = {
    True: re.compile(r"\\?(.)(?:-\\?(.))?", re.DOTALL),
    False: re.compile(r"(.)(?:-(.))?", re.DOTALL),
}


def parse(
    pattern: str, *, recursive: bool = False, escapes: bool = True
) -> tuple[str, list[Level]]:
    """Split a pattern into the URI at which the search starts and the levels below that.

    The defaults are the ABI's syntax. fsspec's has `**` and no backslash escapes.
    """
    if len(pattern) > MAX_LENGTH:
        cause = f"a pattern may have at most {MAX_LENGTH} characters"
        raise from_status(Code.INVALID_ARGUMENT, cause, pattern[:100])
    scheme, rest = uris.split(pattern)
    levels = [
        ANY_DEPTH if recursive and part == "**" else _level(part, escapes)
        for part in rest.split("/")
    ]
    literal = next((i for i, level in enumerate(levels) if not level.is_literal), len(levels))
    start = "/".join(level.prefix for level in levels[:literal])
    start = start.rstrip("/") or ("/" if rest.startswith("/") else "")
    below = [level for level in levels[literal:] if level.prefix or not level.is_literal]
    return (f"{scheme}://{start}" if scheme else start), below


def matcher(levels: Sequence[Level]) -> Callable[[str], object]:
    """A test of whole relative paths."""
    if len(levels) == 2 and levels[0] is ANY_DEPTH:  # The usual `**/*.ext` needs only the name.
        last = levels[1].matches
        return lambda path: last(path.rpartition("/")[2])
    return lambda path: matches(levels, path.split("/"))


def matches(levels: Sequence[Level], names: Sequence[str]) -> bool:
    """Whether a path's parts fit. Like `*` within a name, only the last `**` is ever retried."""
    level = name = 0
    retry: tuple[int, int] | None = None
    while name < len(names):
        if level < len(levels) and levels[level] is ANY_DEPTH:
            level += 1
            retry = level, name + 1
        elif level < len(levels) and levels[level].matches(names[name]):
            level, name = level + 1, name + 1
        elif retry:
            level, name = retry
            retry = level, name + 1
        else:
            return False
    return all(rest is ANY_DEPTH for rest in levels[level:])


def _level(text: str, escapes: bool) -> Level:
    prefix, is_literal = "", True
    runs = [""]  # The expressions between stars.
    for token in _TOKENS[escapes].findall(text):
        if token[0] == "*":
            runs.append("")
        elif token == "?":
            runs[-1] += "."
        elif token[0] == "[" and len(token) > 1:
            runs[-1] += _character_class(token[1:-1], escapes)
        else:
            runs[-1] += re.escape(token[-1])
            prefix += token[-1] if is_literal else ""
            continue
        is_literal = False
    if is_literal:
        return Level(prefix, prefix.__eq__, is_literal=True)
    # The earliest place for a middle run is always good enough, so atomic groups lose no match.
    middle = "".join(f"(?>.*?{run})" for run in runs[1:-1])
    last = f".*{runs[-1]}" if len(runs) > 1 else ""
    return Level(prefix, re.compile(runs[0] + middle + last, re.DOTALL).fullmatch)


def _character_class(body: str, escapes: bool) -> str:
    negated = body[0] in "!^"
    ranges = "".join(
        f"{re.escape(low)}-{re.escape(high or low)}"
        for low, high in _RANGES[escapes].findall(body[negated:])
        if low <= (high or low)
    )
    if not ranges:
        return "." if negated else "(?!)"
    return f"[{'^' * negated}{ranges}]"
