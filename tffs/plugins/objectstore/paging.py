"""A long listing, with several pages on their way at once.

A token leads only to the next page. But names tend to be evenly spread, so one page tells where
later ones will start. A guessed page is used only if it holds the last name that was given, so a
wrong guess costs a request and never a name.
"""

import string
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice

from tffs import parallel
from tffs.plugins.objectstore import background
from tffs.plugins.objectstore.client import Client, Key, Page

MAX_GUESSES = 8
# How many guesses may be under way, and how that changes.
_AT_FIRST, _FOR_A_HIT, _FOR_A_MISS, _FOR_A_PAGE = 8.0, 2, -3, 0.2
_MIN_NAMES = 100
"""Fewer say too little about the names to come."""
_HEAD_START = 0.0005
"""Seconds in which the next request can leave, before work on this page takes the GIL."""


def pages(client: Client, prefix: Key, *, shallow: bool) -> Iterator[Page]:
    fetch = partial(client.list_page, prefix, shallow=shallow)
    page, repeated = fetch(), 0  # A guessed page starts with names that were given before.
    guesses: deque[tuple[str, parallel.Task[Page]]] = deque()
    allowance = _AT_FIRST
    following = None
    try:
        while page.token:
            names = page.names if client.link.is_distant and not page.prefixes else []
            room = int(allowance) - len(guesses)
            if room > 0 and len(names) >= _MIN_NAMES:
                starts = page_starts(names, len(prefix.name), guesses[-1][0] if guesses else None)
                guesses += [
                    (s, background.ahead(partial(fetch, after=s))) for s in islice(starts, room)
                ]
            is_guessed = bool(names and guesses and guesses[0][0] < names[-1])
            following = background.ahead(partial(fetch, token=page.token), start=not is_guessed)
            time.sleep(_HEAD_START)
            yield page.without_first(repeated)
            repeated = 0
            while names and not repeated and guesses and guesses[0][0] < names[-1]:
                page, repeated = _overlap(guesses.popleft()[1], names[-1])
                allowance += _FOR_A_HIT if 0 < repeated < len(names) * 2 / 3 else _FOR_A_MISS
            allowance = min(max(allowance, _FOR_A_MISS) + _FOR_A_PAGE, MAX_GUESSES)
            if not repeated:
                page = following.result()
        yield page.without_first(repeated)
    finally:
        for task in [following, *(task for _, task in guesses)]:
            if task:
                task.cancelled = True


def _overlap(guess: parallel.Task[Page], last: str) -> tuple[Page, int]:
    """A guessed page, and how many of its objects lead up to `last`: 0 if it lacks that name."""
    guess.wait()
    page = Page([], [], [], None) if guess.error else guess.result()
    count = page.names.index(last) + 1 if last in page.names else 0
    return page._replace(prefixes=[prefix for prefix in page.prefixes if prefix > last]), count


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
