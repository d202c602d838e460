"""mkdir and rm."""

import contextlib
import errno

import click

import tffs
from tffs import uris
from tffs.cli.arguments import URI, FileCommand, locate, recursive_option, root_option, try_each
from tffs.cli.exits import attempt
from tffs.defaults.metadata import isdir
from tffs.defaults.places import Place
from tffs.errors import from_errno


@click.command(cls=FileCommand)
@click.option("-p", "-r", "--parents", is_flag=True, help="Make parents; accept one that exists.")
@click.argument("paths", metavar="URI...", nargs=-1, required=True, type=URI)
def mkdir(paths: tuple[str, ...], parents: bool) -> None:
    """Make directories. A bucket's own URI makes the bucket."""
    for path in paths:
        with attempt(path):
            (tffs.makedirs if parents else tffs.mkdir)(path)


@click.command(cls=FileCommand)
@recursive_option
@click.option("-f", "--force", is_flag=True, help="Say nothing of what does not exist.")
@root_option
@click.argument("paths", metavar="URI...", nargs=-1, required=True, type=URI)
def rm(paths: tuple[str, ...], recursive: bool, force: bool, no_preserve_root: bool) -> None:
    """Delete files. Names are literal, and a link is deleted, never followed."""

    def remove(path: str) -> None:
        with contextlib.suppress(*[FileNotFoundError] if force else []):
            _remove_tree(path, no_preserve_root) if recursive else _remove_file(path)

    try_each(remove, paths)


def require_removable(path: str, may_be_root: bool) -> None:
    """Refuse to delete or move a root, or a directory by a name such as `.` that is not its own."""
    if not may_be_root and _is_root(locate(path)):
        raise root_refusal(path)
    if uris.name(path.rstrip("/")) in (".", ".."):
        raise from_errno(errno.EINVAL, path, "the name ends in '.' or '..'")


def root_refusal(path: str) -> OSError:
    return from_errno(errno.EPERM, path, "this is a root; add --no-preserve-root if you mean it")


def _is_root(place: Place) -> bool:
    """By its spelling, or by the name that its plugin gives it, with any links resolved."""
    scheme, rest = uris.split(place.uri)
    cleaned = f"{scheme}://{uris.clean(rest)}" if scheme else rest
    return uris.is_root(cleaned) or uris.is_root(place.ops.translate_name(place.uri))


def _remove_file(path: str) -> None:
    try:
        tffs.remove(path)
    except OSError:
        if isdir(*locate(path)):
            raise from_errno(errno.EISDIR, path, "add -r to delete it") from None
        raise


def _remove_tree(path: str, may_be_root: bool) -> None:
    require_removable(path, may_be_root)
    tffs.rmtree(path)
