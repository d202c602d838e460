"""Pages of a listing that are asked for before their tokens are known.

A token leads only to the next page. But names tend to be evenly spread, so one page tells where
later ones will start. A guessed page is used only if it holds the last name that was given, so a
wrong guess costs a request and never a name.
"""

import string
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from tffs import parallel
from tffs.plugins.objectstore import background
from tffs.plugins.objectstore.client import Page

MAX_GUESSES = 8
# How many guesses may be under way, and how that changes.
_AT_FIRST, _FOR_A_HIT, _FOR_A_MISS, _FOR_A_PAGE = 8.0, 2, -3, 0.2
_MIN_NAMES = 100
"""Fewer say too little about the names to come."""


class Guesses:
    def __init__(self, fetch: Callable[..., Page], fixed: int) -> None:
        """All names share their first `fixed` characters."""
        self._fetch, self._fixed = fetch, fixed
        self.pending: deque[tuple[str, parallel.Task[Page]]] = deque()
        self._allowance = _AT_FIRST

    def reach(self, page: Page) -> bool:
        """Whether one starts early enough to hold what follows this page."""
        return bool(self.pending and _names(page) and self.pending[0][0] < page.names[-1])

    def make(self, page: Page) -> None:
        pending, room = self.pending, int(self._allowance) - len(self.pending)
        if room > 0 and len(_names(page)) >= _MIN_NAMES:
            starts = page_starts(page.names, self._fixed, pending[-1][0] if pending else None)
            pending += [(s, background.ahead(partial(self._ask, s))) for s in islice(starts, room)]

    def after(self, page: Page) -> tuple[Page, int] | None:
        """A guessed page that goes on from this one, and how many of its names it repeats."""
        repeated = 0
        while not repeated and self.reach(page):
            guessed, repeated = _overlap(self.pending.popleft()[1], page.names[-1])
            self._allowance += _FOR_A_HIT if 0 < repeated < len(page.names) * 2 / 3 else _FOR_A_MISS
        self._allowance = min(max(self._allowance, _FOR_A_MISS) + _FOR_A_PAGE, MAX_GUESSES)
        return (guessed, repeated) if repeated else None

    def drop(self) -> None:
        for _, task in self.pending:
            task.cancelled = True

    def _ask(self, start: str) -> Page:
        return self._fetch(after=start).without_first(0)  # That parses it, while others travel.


def _names(page: Page) -> list[str]:
    """A page with folders does not show where it ends."""
    return [] if page.prefixes else page.names


def _overlap(guess: parallel.Task[Page], last: str) -> tuple[Page, int]:
    """A guessed page, and how many of its objects lead up to `last`: 0 if it lacks that name."""
    guess.wait()
    page = Page([], [], [], None) if guess.error else guess.result()
    count = page.names.index(last) + 1 if last in page.names else 0
    page.prefixes = [prefix for prefix in page.prefixes if prefix > last]
    return page, count


def page_starts(names: list[str], fixed: int, after: str | None) -> Iterator[str]:
    """Names that are each a little less than one such page further on.

    A name is read as a number, in the characters that are seen to vary after the first `fixed`.
    """
    first, last = names[0], names[-1]
    columns = map(set, zip(*names[:: len(names) // 50], strict=False))
    varying = {c for column in columns if len(column) > 1 for c in column if c.isalnum()}
    digits = sorted(varying | set(string.digits))
    places = [i for i in range(fixed, len(last)) if last[i] in digits]

    def value(name: str) -> int:
        number = 0
        for place in places:
            digit = min(bisect_left(digits, name[place : place + 1]), len(digits) - 1)
            number = number * len(digits) + digit
        return number

    step = (value(last) - value(first)) * 9 // 10
    position, end = value(max(after or last, last)), len(digits) ** len(places)
    while step > 0 and (position := position + step) < end:
        characters, rest = list(last), position
        for place in reversed(places):
            rest, digit = divmod(rest, len(digits))
            characters[place] = digits[digit]
        yield "".join(characters)
