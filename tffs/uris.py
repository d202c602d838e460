"""URIs as plain strings. Nothing here quotes, unquotes or trims a name."""

import errno
import os
import posixpath
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from tffs.errors import Code, from_errno, from_status

type AnyPath = str | bytes | os.PathLike[str] | os.PathLike[bytes]

MAX_LENGTH = 32_768
SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+._-]*")
ALIASES = {"s3a": "s3", "s3n": "s3", "gcs": "gs"}

_is_scheme = lru_cache(256)(SCHEME.fullmatch)
# pathlib folds the two slashes of a URI into one.
_FOLDED = re.compile(r"([A-Za-z][A-Za-z0-9+._-]+):/(?!/)")


def split(uri: str) -> tuple[str, str]:
    """The scheme and all that follows its `://`. A bare path has the scheme ""."""
    scheme, separator, rest = uri.partition("://")
    return (scheme, rest) if separator and _is_scheme(scheme) else ("", uri)


def canonical_scheme(scheme: str) -> str:
    scheme = scheme.lower()
    return ALIASES.get(scheme, scheme)


def parse(path: AnyPath, default_scheme: str = "") -> tuple[str, str]:
    """The scheme and the URI, as ops take it, of a path as a person writes it."""
    if type(path) is not str:
        is_path_object, path = isinstance(path, os.PathLike), os.fsdecode(path)
        if is_path_object:
            default_scheme = ""
            if (folded := _FOLDED.match(path)) and folded[1] != "file":
                path = f"{folded[1]}://{path[folded.end() :]}"
    if len(path) > MAX_LENGTH:
        raise from_errno(errno.ENAMETOOLONG, path[:100], f"the limit is {MAX_LENGTH} characters")
    if "\0" in path:
        raise ValueError(f"embedded null character in {path!r}")
    written, rest = split(path) if "://" in path else ("", path)
    scheme = canonical_scheme(written) if written else default_scheme
    if rest[:1] != "/" and scheme in ("", "file"):
        rest = _local(rest, is_uri=bool(written))
        if not rest:
            raise from_status(Code.NOT_FOUND, "the path is empty", path)
        if rest[0] != "/":  # As a URI, a relative path would look like a host.
            return scheme, rest.rstrip("/")
    if rest[-1:] == "/":
        rest = rest.rstrip("/") or "/"
    return scheme, f"{scheme}://{rest}" if scheme else rest


def _local(path: str, is_uri: bool) -> str:
    """A local path that does not start with a slash, made absolute if that is what it means."""
    if is_uri:
        return path[len("localhost") :] if path.startswith("localhost/") else path
    # A folder that really has such a name wins, so that names from a listing always work.
    first, slash, _ = path.partition("/")
    if not slash or first not in ("~", "file:") or os.path.lexists(first):
        return path
    return os.path.expanduser(path) if first == "~" else path[len(first) :]


def clean(path: str) -> str:
    """A path without repeated slashes, `.` or `..`."""
    return posixpath.normpath(path).replace("//", "/")  # normpath keeps two leading slashes.


def join(directory: str, name: str) -> str:
    return directory + name if directory[-1:] == "/" else f"{directory}/{name}"


def parent(uri: str) -> str:
    """The directory above. A root is its own parent."""
    scheme, rest = split(uri)
    head, slash, _ = rest.rpartition("/")
    head = head.rstrip("/") or slash
    return f"{scheme}://{head}" if scheme else head or "."


def name(uri: str) -> str:
    return split(uri)[1].rpartition("/")[2]


def is_root(uri: str) -> bool:
    """Whether this is a bucket, a host or the top of a disk."""
    scheme, rest = split(uri)
    return not rest.strip("/") or (bool(scheme) and "/" not in rest)


def is_inside(uri: str, directory: str) -> bool:
    return uri != directory and uri.startswith(join(directory, ""))


def are_apart(uris: Iterable[str]) -> bool:
    """Whether none is, or lies inside, another."""
    ordered = sorted(uris, key=lambda uri: uri.split("/"))
    return not any(two == one or is_inside(two, one) for one, two in pairwise(ordered))


def join_safely(directory: str, relative: str) -> str:
    """Join a name from someone else's listing, which must not lead out of `directory`."""
    if not {"", ".", ".."}.isdisjoint(relative.split("/")):
        cause = f"the name {relative!r} has a part that is empty, '.' or '..'"
        raise from_status(Code.INVALID_ARGUMENT, cause, directory)
    return join(directory, relative)


def temporary_sibling(uri: str) -> str:
    return join(parent(uri), f".tffs-{os.urandom(8).hex()}.tmp")
