"""Cases: how one is declared, and how some are chosen."""

import importlib
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, NamedTuple

from .results import CannotRun
from .trees import Tree

if TYPE_CHECKING:
    from .trial import Trial


ON_DISK = "on_disk"
"""Like a trait, but found and not declared: the plugin keeps its files at their local paths."""


class Case(NamedTuple):
    id: str
    contract: str
    check: Callable[[Trial], None]
    given: Tree
    only_reads: bool
    when: str | None
    unless: str | None

    @property
    def area(self) -> str:
        return self.id.partition(".")[0]

    def applies_to(self, traits: Collection[str]) -> bool:
        if "read_only" in traits and not self.only_reads:
            return False
        return (self.when is None or self.when in traits) and self.unless not in traits


_cases: dict[str, Case] = {}


def case[Check: Callable[..., None]](
    id: str,
    contract: str,
    given: Tree | None = None,
    /,
    *,
    only_reads: bool = False,
    when: str | None = None,
    unless: str | None = None,
    **arguments: Any,
) -> Callable[[Check], Check]:
    """Declare that `check(trial, **arguments)` tries `contract` in a folder that holds `given`.

    `when` and `unless` name a trait. A case that `only_reads` also runs on read-only plugins.
    """

    def declare(check: Check) -> Check:
        if id in _cases:
            raise ValueError(f"two cases have the id {id}")
        _cases[id] = Case(
            id, contract, lambda t: check(t, **arguments), given or {}, only_reads, when, unless
        )
        return check

    return declare


def cases() -> dict[str, Case]:
    """Every case by its id, area by area."""
    areas = list(importlib.import_module(".cases", __package__).AREAS)
    return {c.id: c for c in sorted(_cases.values(), key=lambda c: areas.index(c.area))}


def select(wanted: Collection[str] = (), unwanted: Collection[str] = ()) -> list[Case]:
    """The cases that patterns pick. A pattern is an id, an area, or a glob of ids."""
    every = cases().values()

    def matching(patterns: Collection[str]) -> set[str]:
        found = set()
        for pattern in patterns:
            ids = {c.id for c in every if fnmatchcase(c.id, pattern) or c.area == pattern}
            if not ids:
                raise CannotRun(f"no case matches {pattern!r}; --list shows them all")
            found |= ids
        return found

    chosen = matching(wanted or ["*"]) - matching(unwanted)
    return [c for c in every if c.id in chosen]
