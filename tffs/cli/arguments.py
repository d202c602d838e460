"""What the commands that work on files have in common: URIs, and --plugin."""

import errno
from collections.abc import Callable, Sequence
from typing import Any

import click

import tffs
from tffs import parallel, registry, uris
from tffs.cli.exits import attempt
from tffs.defaults.places import Place
from tffs.errors import from_errno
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
    """A trailing slash asks for a directory, even where a bucket has an object of that name too."""
    ops, uri = locate(path)
    if not path.endswith("/"):
        return ops.stat(uri)
    if not ops.is_directory(uri):
        raise from_errno(errno.ENOTDIR, path)
    return DIRECTORY


def try_each[R](function: Callable[[str], R], paths: Sequence[str]) -> list[tuple[str, R]]:
    """Call `function` on the paths side by side. Those that fail are reported and left out."""

    def outcome(path: str) -> R | OSError:
        try:
            return function(path)
        except OSError as error:
            return error

    limit = max(locate(path).ops.concurrency for path in paths)
    succeeded = []
    for path, result in zip(paths, parallel.collect(outcome, paths, limit), strict=True):
        with attempt(path):
            if isinstance(result, OSError):
                raise result
            succeeded.append((path, result))
    return succeeded


def below(place: Place, name: str) -> Place:
    """A name from a listing, which may not lead out of `place`."""
    return Place(place.ops, uris.join_safely(place.uri, name))
