"""Links that give one file two names, so that changing one would change the other."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from tffs import uris
from tffs.defaults.declare import FullOps
from tffs.defaults.metadata import is_absence
from tffs.defaults.places import Place
from tffs.errors import Code, from_status
from tffs.ops import Stat


def resolves_links(ops: FullOps) -> bool:
    return "flat_names" not in ops.traits and ops.own.issuperset(("scan", "translate_name"))


def refuse_aliases(
    source: Place,
    target: Place,
    tree: Mapping[str, Stat],
    written: Iterable[str],
    deleted: Iterable[str] = (),
) -> None:
    """Raise if to change these names in `target` would change `source`, or another name's copy."""
    if not resolves_links(target.ops) or _is_empty(target):
        return
    files = [name for name, stat in tree.items() if not stat.is_dir]
    originals = {name: _resolved(source, name) for name in files}
    copies = {name: _resolved(target, name) for name in files}
    in_source = set(originals.values() if source.ops is target.ops else ())
    contents: dict[str, set[str]] = defaultdict(set)
    for name in files:
        contents[copies[name]].add(originals[name])
    for name in filter(copies.__contains__, written):
        if copies[name] in in_source or len(contents[copies[name]]) > 1:
            raise _refusal(target, name)
    for name in deleted:
        if (path := _resolved(target, name)) in in_source or path in contents:
            raise _refusal(target, name)


def _is_empty(place: Place) -> bool:
    """Then it has no links, and resolving each name can be saved."""
    try:
        return next(place.ops.scan(place.uri, detail=False), None) is None
    except OSError as error:  # The copy will meet it, if it matters.
        return is_absence(error)


def _resolved(place: Place, name: str) -> str:
    return place.ops.translate_name(uris.join(place.uri, name))


def _refusal(target: Place, name: str) -> OSError:
    cause = "through a symbolic link, it is also a source or another target: remove the link"
    return from_status(Code.INVALID_ARGUMENT, cause, uris.join(target.uri, name))
