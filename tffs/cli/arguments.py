"""What the commands that work on files have in common: URIs, and --plugin."""

import contextlib
import errno
from collections.abc import Callable, Sequence
from typing import Any

import click

import tffs
from tffs import parallel, registry
from tffs.cli.exits import attempt
from tffs.defaults.metadata import isdir
from tffs.defaults.places import Place
from tffs.errors import PluginError, from_errno
from tffs.ops import DIRECTORY, Stat

URI = click.Path(readable=False)
"""Checks nothing, and makes a shell complete local paths."""

_ANYWHERE = tffs.filesystem()

recursive_option = click.option(
    "-r", "-R", "--recursive", is_flag=True, help="Take directories, with all that is in them."
)
root_option = click.option("--no-preserve-root", is_flag=True, help="Allow emptying a root.")
human_option = click.option("-h", "--human", is_flag=True, help="Give sizes as 1.5K or 20M.")


class FileCommand(click.Command):
    """A command whose arguments are all URIs. It takes --plugin."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        text = "Serve the URIs from this native plugin."
        option = click.Option(["--plugin"], multiple=True, type=URI, metavar="LIB", help=text)
        self.params.append(option)

    def invoke(self, ctx: click.Context) -> Any:
        values = [ctx.params[str(p.name)] for p in self.params if isinstance(p, click.Argument)]
        paths = [path for v in values for path in ([v] if isinstance(v, str) else v)]
        for library in ctx.params.pop("plugin"):
            registry.take_over(library, paths)
        return super().invoke(ctx)


def locate(uri: str) -> Place:
    return Place(*_ANYWHERE.locate(uri))


def examine(path: str) -> Stat:
    """An object hides a directory of its name, unless it is empty or the path ends in a slash."""
    ops, uri = locate(path)
    if path.endswith("/"):
        if not ops.is_directory(uri):
            raise from_errno(errno.ENOTDIR, path)
        return DIRECTORY
    stat = ops.stat(uri)
    may_be_marker = "flat_names" in ops.traits and not (stat.is_dir or stat.size)
    return DIRECTORY if may_be_marker and isdir(ops, uri) else stat


def try_each[R](function: Callable[[str], R], paths: Sequence[str]) -> list[tuple[str, R]]:
    """Call `function` on the paths side by side. Those that fail are reported and left out."""

    def outcome(path: str) -> R | Exception:
        try:
            return function(path)
        except Exception as error:
            return error

    limit = max(map(_concurrency, paths), default=1)
    succeeded = []
    for path, result in zip(paths, parallel.collect(outcome, paths, limit), strict=True):
        with attempt(path):
            if isinstance(result, Exception):
                raise result
            succeeded.append((path, result))
    return succeeded


def _concurrency(path: str) -> int:
    with contextlib.suppress(OSError, ValueError, PluginError):  # The call will report it.
        return locate(path).ops.concurrency
    return 1
