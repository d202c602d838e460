"""A long listing, with the next pages on their way while one is being used."""

import time
from collections.abc import Iterator
from functools import partial

from tffs.plugins.objectstore import background
from tffs.plugins.objectstore.client import Client, Key, Page
from tffs.plugins.objectstore.guessing import Guesses

# Seconds.
_HEAD_START = 0.0005
"""In which the next request can leave, before work on this page takes the GIL."""
LEAST_PATIENCE = 0.05


def pages(client: Client, prefix: Key, *, shallow: bool) -> Iterator[Page]:
    """A page that takes twice as long as the first, with no load of ours, is asked for again.

    That is usually quicker than waiting on: MinIO, for one, sleeps if its own listing lags.
    """
    link, fetch = client.link, partial(client.list_page, prefix, shallow=shallow)
    began = time.monotonic()
    page, repeated = fetch(), 0  # A guessed page starts with names that were given before.
    patience = max(2 * (time.monotonic() - began), LEAST_PATIENCE)
    guesses, following = Guesses(fetch, len(prefix.name)), None
    try:
        while page.token:
            by_token = partial(fetch, token=page.token)
            following = background.ahead(by_token, start=not guesses.reach(page))
            time.sleep(_HEAD_START)
            yield page.without_first(repeated)
            if link.is_distant:
                guesses.make(page)
            is_alone = not guesses.pending
            if guessed := guesses.after(page):
                page, repeated = guessed
            elif is_alone and not following.ends_within(patience) and len(link.under_way) <= 1:
                following.cancelled, patience = True, 2 * patience
                page, repeated = by_token(), 0
            else:
                page, repeated = background.answer(following, by_token), 0
        yield page.without_first(repeated)
    finally:
        guesses.drop()
        if following:
            following.cancelled = True
