"""Listing the directories of a walk several at a time, where each listing is a round trip."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Generic, TypeVar

from tffs import parallel
from tffs.defaults.declare import FullOps

R = TypeVar("R")

AT_ONCE = 16
"""Each listing is held whole until its turn."""


class Lookahead(Generic[R]):
    def __init__(self, ops: FullOps, list_one: Callable[[str], R]) -> None:
        self._list_one = list_one
        self._limit = AT_ONCE if "flat_names" in ops.traits and ops.concurrency > 1 else 1
        self._early: dict[str, R | OSError] = {}

    def listing(self, directory: str, upcoming: Iterable[str]) -> R:
        """`upcoming` are sure to be asked for, in that order. An error waits for its turn."""
        if directory not in self._early:
            others = (name for name in islice(upcoming, self._limit - 1) if name not in self._early)
            batch = [directory, *others]
            results = parallel.collect(self._attempt, batch, self._limit)
            self._early.update(zip(batch, results, strict=True))
        if isinstance(result := self._early.pop(directory), OSError):
            raise result
        return result

    def _attempt(self, directory: str) -> R | OSError:
        try:
            return self._list_one(directory)
        except OSError as error:
            return error
