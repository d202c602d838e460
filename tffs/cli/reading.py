"""The commands that change nothing: ls, cat, stat, du and glob."""

import itertools
import json
import os
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

import click

import tffs
from tffs import uris
from tffs.cli import output
from tffs.cli.arguments import URI, FileCommand, examine, human_option, locate, try_each
from tffs.cli.exits import attempt
from tffs.cli.pipes import stream
from tffs.cli.progress import file_sizes
from tffs.ops import Stat

SORTED_AT_ONCE = 10_000
"""A bucket lists in order, page by page, and may hold more names than memory does."""

type Listed = tuple[str, str, Stat]
"""The name to show, the URI and what is known of it."""


@click.command(cls=FileCommand)
@click.option("-l", "--long", is_flag=True, help="Show sizes and times.")
@click.option("-R", "--recursive", is_flag=True, help="List all that is below, at any depth.")
@click.option("--json", "as_json", is_flag=True, help="Print an array of objects.")
@human_option
@click.argument("paths", metavar="[URI]...", nargs=-1, type=URI)
def ls(paths: tuple[str, ...], long: bool, recursive: bool, as_json: bool, human: bool) -> None:
    """List directories, by default the current one. A directory's name ends in a slash."""

    def entries() -> Iterator[Listed]:
        for path, top in try_each(examine, paths or ["."]):
            with attempt(path):
                yield from _list(path, top, recursive, long or as_json, whole_uris=len(paths) > 1)

    def row(name: str, _: str, stat: Stat) -> list[str]:
        name = uris.join(name, "") if stat.is_dir else name
        if not long:
            return [name]
        size = "-" if stat.is_dir else output.size(stat.size, human)
        return [f"{size:>{6 if human else 13}}", f"{_time(stat) or '-':<20}", name]

    if as_json:
        _show_array({"name": name, **_facts(uri, stat)} for name, uri, stat in entries())
    else:
        output.show_rows(itertools.starmap(row, entries()), separator="  ")


@click.command(cls=FileCommand)
@click.argument("paths", metavar="URI...", nargs=-1, required=True, type=URI)
def cat(paths: tuple[str, ...]) -> None:
    """Write files to standard output. A URI of - is standard input."""
    for path in paths:
        with attempt(path):
            stream(path, "-")


@click.command(cls=FileCommand)
@click.option("--json", "as_json", is_flag=True, help="Print one object a line.")
@click.argument("paths", metavar="URI...", nargs=-1, required=True, type=URI)
def stat(paths: tuple[str, ...], as_json: bool) -> None:
    """Show all that the store says of each file or directory."""
    for path, found in try_each(tffs.stat, paths):
        with attempt(path):
            facts, extra = _facts(path, found), dict(found.extra or {})
            if as_json:
                output.show(json.dumps({**facts, "extra": extra}, default=str))
            else:
                known = [pair for pair in (*facts.items(), *extra.items()) if pair[1] is not None]
                output.show_rows(known, separator=": ")


@click.command(cls=FileCommand)
@human_option
@click.option("-s", expose_value=False, is_flag=True, hidden=True)  # For those who type du -sh.
@click.argument("paths", metavar="[URI]...", nargs=-1, type=URI)
def du(paths: tuple[str, ...], human: bool) -> None:
    """Show how many bytes the files at and below each URI hold."""

    def total(path: str) -> int:
        return sum(file_sizes(locate(path), examine(path)))

    for path, size in try_each(total, paths or ["."]):
        output.show(output.size(size, human), path)


@click.command(cls=FileCommand)
@click.argument("patterns", metavar="PATTERN...", nargs=-1, required=True, type=URI)
def glob(patterns: tuple[str, ...]) -> None:
    """Print the URIs that match *, ?, [...] and ** (any depth). Quote each pattern."""
    for pattern in patterns:
        with attempt(pattern):
            output.show_rows([uri] for uri in tffs.glob(pattern, recursive="**" in pattern))


def _list(
    path: str, top: Stat, recursive: bool, detail: bool, whole_uris: bool
) -> Iterator[Listed]:
    ops, uri = locate(path)
    if not top.is_dir:
        yield path, uri, top
        return
    found = ops.scan(uri, recursive=recursive, detail=detail)
    limit = SORTED_AT_ONCE if "flat_names" in ops.traits else None
    while batch := sorted(itertools.islice(found, limit), key=_key_order):
        for name, stat in batch:
            below = uris.join(uri, name)
            yield below if whole_uris else name, below, stat


def _key_order(entry: tuple[str, Stat]) -> bytes:
    name, stat = entry
    return os.fsencode(name + "/" * stat.is_dir)


def _facts(uri: str, stat: Stat) -> dict[str, Any]:
    return {
        "uri": uri,
        "type": "directory" if stat.is_dir else "file",
        "size": stat.size,
        "modified": _time(stat),
        "version": stat.version,
    }


def _time(stat: Stat) -> str | None:
    """None where the store keeps no time, as for a directory in a bucket."""
    moment = datetime.fromtimestamp(stat.mtime_ns // 10**9, UTC)
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}" if stat.mtime_ns else None


def _show_array(items: Iterable[object]) -> None:
    """Print a JSON array as its items arrive."""
    output.write(b"[", flush=False)
    for index, item in enumerate(items):
        output.write(f"{',' if index else ''}\n{json.dumps(item)}".encode(), flush=False)
    output.write(b"\n]\n")
