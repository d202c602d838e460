"""How a function becomes a default op."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from tffs.ops import Ops


class FullOps(Ops, Protocol):
    """What a default sees: every op, and which of them are the plugin's own."""

    own: frozenset[str]
    may_share_core: bool
    """Whether the plugin says that it starts no threads, which would stay tied to that core."""


class Default(NamedTuple):
    function: Callable[..., Any]
    needs: tuple[str, ...]


DEFAULTS: dict[str, Default] = {}


def default[Function: Callable[..., Any]](*needs: str) -> Callable[[Function], Function]:
    """Make a function the default of the op that it is named after."""

    def declare(function: Function) -> Function:
        DEFAULTS[function.__name__] = Default(function, needs)
        return function

    return declare


def takes(op: object, keyword: str) -> bool:
    """Whether a plugin's op has a keyword-only parameter that `Ops` leaves to its choice."""
    return keyword in (getattr(op, "__kwdefaults__", None) or ())
