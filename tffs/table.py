"""The ops table: a plugin's own ops, and defaults for the rest."""

from collections.abc import Iterable
from functools import partial
from typing import Literal, NoReturn, Protocol, cast

from tffs.defaults import DEFAULTS
from tffs.defaults.declare import FullOps
from tffs.errors import PluginError, unsupported
from tffs.ops import OP_NAMES, TRAITS, Ops


class Table(FullOps, Protocol):
    """Every op of `Ops` as an attribute. One that cannot be had raises when it is called."""

    plugin: object


class _Slots:
    """What `build` fills."""

    plugin: object

    @property
    def concurrency(self) -> int:
        return getattr(self.plugin, "concurrency", 1)  # A plugin may learn it as it goes.

    @property
    def names_per_request(self) -> int:
        return getattr(self.plugin, "names_per_request", 0)


def build(plugin: object, traits: Iterable[str] | None = None) -> Table:
    """The table of `plugin`. `traits` replaces what the plugin itself declares."""
    own = frozenset(name for name in OP_NAMES if _implements(plugin, name))
    declared = frozenset(getattr(plugin, "traits", ()) if traits is None else traits)
    if not own:
        raise PluginError(f"{type(plugin).__name__} implements none of the ops in tffs.ops.Ops")
    if unknown := sorted(declared - TRAITS.keys()):
        raise PluginError(f"unknown traits {unknown}; the traits are {', '.join(TRAITS)}")
    table = cast(Table, _Slots())
    table.plugin, table.own, table.traits = plugin, own, declared
    table.may_share_core = getattr(plugin, "may_share_core", False)
    for name in OP_NAMES:
        if name in own:
            op = getattr(plugin, name)
        elif missing := missing_primitives(table, name):
            op = partial(_refuse, name, missing)
        else:
            op = partial(DEFAULTS[name].function, table)
        setattr(table, name, op)
    return table


def origin(table: Table, op: str) -> Literal["plugin", "default", "missing"]:
    if op in table.own:
        return "plugin"
    return "missing" if missing_primitives(table, op) else "default"


def missing_primitives(table: Table, op: str, within: tuple[str, ...] = ()) -> list[str]:
    """The ops that the plugin would have to add for `op` to work."""
    if op in table.own:
        return []
    if op not in DEFAULTS or op in within:  # Two ops may be each other's default.
        return [op]
    needs = DEFAULTS[op].needs
    return sorted({gap for need in needs for gap in missing_primitives(table, need, (*within, op))})


def _implements(plugin: object, op: str) -> bool:
    inherited = getattr(type(plugin), op, None) is getattr(Ops, op)
    return callable(getattr(plugin, op, None)) and not inherited


def _refuse(op: str, missing: list[str], *args: object, **kwargs: object) -> NoReturn:
    needs = [name for name in missing if name != op]
    what = f"{op}, or {' and '.join(needs)}, which its default needs" if needs else op
    raise unsupported(what, args[0] if args and isinstance(args[0], str) else None)
