"""Defaults for a filesystem that has no caches and no options."""

from collections.abc import Sequence

from tffs.defaults.declare import FullOps, default
from tffs.errors import Code, from_status
from tffs.ops import Option


@default()
def flush_caches(ops: FullOps) -> None:
    """There are none."""


@default()
def get_filesystem_configuration(ops: FullOps) -> list[Option]:
    if "get_filesystem_configuration_keys" not in ops.own:
        return []
    names = ops.get_filesystem_configuration_keys()
    return [ops.get_filesystem_configuration_option(name) for name in names]


@default()
def get_filesystem_configuration_keys(ops: FullOps) -> list[str]:
    return [option.name for option in ops.get_filesystem_configuration()]


@default()
def get_filesystem_configuration_option(ops: FullOps, name: str) -> Option:
    if "get_filesystem_configuration" in ops.own:
        for option in ops.get_filesystem_configuration():
            if option.name == name:
                return option
    raise _unknown(name)


@default()
def set_filesystem_configuration(ops: FullOps, options: Sequence[Option]) -> None:
    for option in options:
        ops.set_filesystem_configuration_option(option)


@default()
def set_filesystem_configuration_option(ops: FullOps, option: Option) -> None:
    if "set_filesystem_configuration" not in ops.own:
        raise _unknown(option.name)
    ops.set_filesystem_configuration([option])


def _unknown(name: str) -> OSError:
    return from_status(Code.NOT_FOUND, f"the filesystem has no option {name!r}")
