"""Links that give one file two names, so that changing one would change the other."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from tffs.defaults.declare import FullOps
from tffs.defaults.metadata import is_absence
from tffs.defaults.places import Place
from tffs.errors import Code, from_status


def resolves_links(ops: FullOps) -> bool:
    return "flat_names" not in ops.traits and ops.own.issuperset(("scan", "translate_name"))


def refuse_aliases(
    copies: Mapping[Place, Place],
    written: Iterable[Place] | None = None,
    deleted: Iterable[Place] = (),
) -> None:
    """Raise if a change would reach a source, or another target.

    `copies` gives the source of each target. By default, all of these are written.
    """
    if not all(map(resolves_links, {target.ops for target in copies})):
        return
    files = {target: _resolved(target) for target in copies}
    contents: dict[Place, set[Place]] = defaultdict(set)
    for target, source in copies.items():
        contents[files[target]].add(_resolved(source))
    sources = set().union(*contents.values())
    for target in copies if written is None else written:
        others = contents[files[target]] - {files[target]}  # A copy onto itself has its own error.
        if others and (files[target] in sources or len(others) > 1):
            raise _refusal(target)
    for target in deleted:
        if (file := _resolved(target)) in sources or file in contents:
            raise _refusal(target)


def refuse_loop(
    source: str, target: str, resolve: Callable[[str], str], is_link: Callable[[str], bool]
) -> None:
    """Renaming a link onto the file that it points to would leave only a loop."""
    if resolve(source) == resolve(target) and is_link(source) and not is_link(target):
        cause = f"{source!r} is a link to this very file"
        raise from_status(Code.FAILED_PRECONDITION, cause, target)


def may_hold_aliases(directory: Place) -> bool:
    """An empty one has no links, which saves resolving each name."""
    if not resolves_links(directory.ops):
        return False
    try:
        return next(directory.ops.scan(directory.uri, detail=False), None) is not None
    except OSError as error:  # The copy will meet it, if it matters.
        return not is_absence(error)


def _resolved(place: Place) -> Place:
    return Place(place.ops, place.ops.translate_name(place.uri))


def _refusal(target: Place) -> OSError:
    cause = "through a symbolic link, it is also a source or another target: remove the link"
    return from_status(Code.INVALID_ARGUMENT, cause, target.uri)
