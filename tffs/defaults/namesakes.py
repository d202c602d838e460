"""A file and a directory of one name, which a bucket can hold and a disk cannot."""

from collections.abc import Callable, Iterable

from tffs.defaults.declare import FullOps
from tffs.errors import Code, from_status
from tffs.ops import Stat


def one_for_each_name(
    entries: Iterable[tuple[str, Stat]], uri_of: Callable[[str], str], target: FullOps
) -> dict[str, Stat]:
    """What is to be copied to `target`. It raises rather than leave out a file's bytes."""
    tree: dict[str, Stat] = {}
    for name, stat in entries:
        if (other := tree.setdefault(name, stat)).is_dir == stat.is_dir:
            continue
        file, directory = (other, stat) if stat.is_dir else (stat, other)
        if not file.size:  # Some tools mark a directory in this way.
            tree[name] = directory
        elif {"flat_names", "implicit_parents"}.issubset(target.traits):
            tree[name] = file  # The directory comes with its content.
        else:
            cause = "it is both a file and a directory, which the target cannot hold: rename one"
            raise from_status(Code.INVALID_ARGUMENT, cause, uri_of(name))
    return tree
