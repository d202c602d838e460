"""Defaults for listing and searching directories."""

import errno
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile

from tffs import parallel, patterns, uris
from tffs.defaults.declare import FullOps, default
from tffs.defaults.metadata import is_absence
from tffs.defaults.survey import Survey
from tffs.errors import Code, from_status
from tffs.ops import DIRECTORY, FILE, Stat
from tffs.patterns import ANY_DEPTH, Level

type Match = tuple[str, Stat]

_DANGLING = Stat(is_link=True)


@default("scan")
def get_children(ops: FullOps, uri: str) -> list[str]:
    return [name for name, _ in ops.scan(uri, detail=False)]


@default("get_children", "stat")
def scan(
    ops: FullOps, uri: str, *, recursive: bool = False, prefix: str = "", detail: bool = True
) -> Iterator[Match]:
    pending = [""]
    while pending:
        base = pending.pop()
        directory = uris.join(uri, base[:-1]) if base else uri
        try:
            names = [name for name in children(ops, directory) if base or name.startswith(prefix)]
            entries = _described(ops, directory, names, refuse_loops=recursive)
        except FileNotFoundError:
            if base:  # Deleted since it was listed.
                continue
            raise
        for name, stat in entries:
            yield base + name, stat
            if recursive and stat.is_dir and not stat.is_link:
                pending.append(f"{base}{name}/")


def children(ops: FullOps, uri: str) -> list[str]:
    """`get_children`, for work that descends: no name may lead back here, or out."""
    names = ops.get_children(uri)
    for name in (name for name in names if name in ("", ".", "..") or "/" in name):
        inner, outer = ops.translate_name(uris.join(uri, name)), ops.translate_name(uri)
        if not name or not uris.is_inside(inner, outer):
            raise from_status(Code.INVALID_ARGUMENT, f"the listing holds the name {name!r}", uri)
    return names


def _described(
    ops: FullOps, directory: str, names: list[str], refuse_loops: bool = False
) -> list[Match]:
    def describe(name: str) -> Stat:
        try:
            return ops.stat(uris.join(directory, name))
        except OSError as error:
            # `stat` hides links, so this is the only sign that the way down goes in circles.
            if not is_absence(error) or (refuse_loops and error.errno == errno.ELOOP):
                raise
            return _DANGLING

    stats = parallel.collect(describe, names, ops.concurrency)
    entries = list(zip(names, stats, strict=True))
    if any(stat is _DANGLING for stat in stats):  # Those that are no longer listed were deleted.
        listed = set(ops.get_children(directory))
        return [(name, stat) for name, stat in entries if stat is not _DANGLING or name in listed]
    return entries


@default("get_children", "stat")
def get_matching_paths(ops: FullOps, pattern: str) -> list[str]:
    return [uri for uri, _ in search(ops, *patterns.parse(pattern), detail=None)]


def search(
    ops: FullOps, start: str, levels: Sequence[Level], detail: bool | None = False
) -> list[Match]:
    """All that matches a parsed pattern. Only directories that can hold a match are listed.

    `detail` is as for `scan`, or None if the URIs alone are wanted.
    """
    if not levels:
        stat = stat_if_present(ops, start)
        return [] if stat is None else [(start, stat)]
    folders = list(takewhile(lambda level: level is not ANY_DEPTH, levels[:-1]))
    found, survey = [(start, DIRECTORY)], Survey(ops, start, folders, bool(detail))
    may_survey = detail is None or not levels[-1].is_literal  # `stat` tells more than a listing.
    for depth, level in enumerate(levels):
        directories = [uri for uri, stat in found if stat.is_dir]
        is_last = level is ANY_DEPTH or depth == len(levels) - 1
        if level.is_literal and not is_last:  # The next listing shows whether it exists.
            found = [(_child(uri, level.prefix), DIRECTORY) for uri in directories]
            continue
        if may_survey and (tree := survey.instead_of(len(directories))) is not None:
            base, fits, least = _child(start, ""), patterns.matcher(levels), len(folders)
            found = [(base + n, stat) for n, stat in tree if n.count("/") >= least and fits(n)]
            break
        step = partial(_match_below, ops, levels[depth:], is_last and detail)
        batches = parallel.collect(step, directories, ops.concurrency)
        found = [match for batch in batches for match in batch]
        if is_last:
            break
    # In a bucket, one name can be both a file and a directory.
    return list(dict(found).items()) if detail is None and "flat_names" in ops.traits else found


def stat_if_present(ops: FullOps, uri: str) -> Stat | None:
    try:
        return ops.stat(uri)
    except OSError as error:
        if is_absence(error):
            return None
        raise


def _match_below(
    ops: FullOps, levels: Sequence[Level], detail: bool | None, directory: str
) -> list[Match]:
    """What matches the first level in one directory, or all the levels if the first is `**`."""
    level, base, uri = levels[0], _child(directory, ""), directory or "."
    if level.is_literal:
        return search(ops, base + level.prefix, ())
    recursive, prefix = level is ANY_DEPTH, level.prefix
    fits = patterns.matcher(levels) if recursive else level.matches
    try:
        if recursive or _is_scan_quicker(ops, prefix, detail):
            entries = ops.scan(uri, recursive=recursive, prefix=prefix, detail=bool(detail))
            return [(base + name, stat) for name, stat in entries if fits(name)]
        # No name is described before it fits.
        names = [name for name in ops.get_children(uri) if name.startswith(prefix) and fits(name)]
        if detail is None:
            return [(base + name, FILE) for name in names]
        return [(base + name, stat) for name, stat in _described(ops, uri, names)]
    except OSError as error:
        if is_absence(error):
            return []
        raise


def _is_scan_quicker(ops: FullOps, prefix: str, detail: bool | None) -> bool:
    """Bare names are the quickest, unless a prefix can spare the store some of its work."""
    may_narrow = prefix != "" and ("flat_names" in ops.traits or "get_children" not in ops.own)
    return "scan" in ops.own and (may_narrow or detail is not None)


def _child(directory: str, name: str) -> str:
    """A relative pattern starts in the directory ""."""
    return uris.join(directory, name) if directory else name
