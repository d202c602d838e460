"""A URI with the ops that serve it, and whether two such places overlap."""

import errno
from typing import NamedTuple

from tffs import uris
from tffs.defaults.declare import FullOps
from tffs.defaults.metadata import exists
from tffs.errors import Code, from_errno, from_status


class Place(NamedTuple):
    ops: FullOps
    uri: str


def below(place: Place, name: str) -> Place:
    """A name from a listing, which may not lead out of `place`. A bucket can hold `a//b`."""
    is_bucket = "flat_names" in place.ops.traits and "scan" in place.ops.own
    if is_bucket and name and {".", ".."}.isdisjoint(name.split("/")):
        return Place(place.ops, uris.join(place.uri, name))
    return Place(place.ops, uris.join_safely(place.uri, name))


def is_same(one: Place, other: Place) -> bool:
    """Whether these spell one name. A link and the file that it points to are two names."""
    return (
        one.ops is other.ops
        and uris.name(one.uri) == uris.name(other.uri)
        and one.ops.translate_name(uris.parent(one.uri))
        == one.ops.translate_name(uris.parent(other.uri))
    )


def refuse_overlap(source: Place, target: Place) -> None:
    """Raise if copying `source` to `target` would write to the source."""
    ops = source.ops
    if ops is not target.ops:
        return
    old, new = ops.translate_name(source.uri), ops.translate_name(target.uri)
    if uris.is_inside(new, old) and not ops.is_directory(source.uri):
        raise from_errno(errno.ENOTDIR, target.uri)
    # Copied from a/b to a, the content of a/b/b lands in a/b.
    way_down = old[len(uris.join(new, "")) :] if uris.is_inside(old, new) else None
    lands_inside = way_down and exists(ops, uris.join(source.uri, way_down))
    if old == new or uris.is_inside(new, old) or lands_inside:
        ops.stat(source.uri)  # A missing source is the better explanation.
        cause = f"cannot copy or move {source.uri!r} onto or into itself"
        raise from_status(Code.FAILED_PRECONDITION, cause, target.uri)
