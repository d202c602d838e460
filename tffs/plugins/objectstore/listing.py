"""Directories, as they appear in a flat list of keys."""

import contextlib
import itertools
import re
from collections.abc import Iterator

from tffs.ops import DIRECTORY, Stat
from tffs.plugins.objectstore.client import Client, Key
from tffs.plugins.objectstore.paging import pages

Entries = Iterator[tuple[str, Stat]]

PART_SUFFIX = ".tffs-part"
"""Ends the names of objects that are parts of an unfinished write, which are not files."""
_PART = re.compile(rf"(?:^|/)\.[0-9a-f]{{16}}-[0-9]+{re.escape(PART_SUFFIX)}\Z")


def is_part(name: str) -> bool:
    return name.endswith(PART_SUFFIX) and _PART.search(name) is not None


def objects(client: Client, prefix: Key, detail: bool = True) -> Entries:
    """Every object whose name starts with `prefix`, markers too, in order."""
    for page in pages(client, prefix, shallow=False):
        yield from page.objects(detail)


def first_objects(client: Client, prefix: Key, count: int) -> dict[str, Stat]:
    found: dict[str, Stat] = {}
    token = None
    while True:
        page = client.list_page(prefix, shallow=False, token=token, limit=count)
        found.update(page.objects())
        if len(found) >= count or not (token := page.token):
            return found


def look(client: Client, key: Key) -> Stat | None:
    """What is at a path, a directory before an object, usually in one request."""
    folder = key.as_prefix()
    with contextlib.suppress(PermissionError):  # A key may be allowed to list only inside it.
        page = client.list_page(key, shallow=True, limit=20)
        found = dict(page.objects())
        if folder.name in page.prefixes or folder.name in found:
            return DIRECTORY
        # Names come in order, so a page that goes past the folder would have shown it.
        if not page.token or (page.names and page.names[-1] > folder.name):
            return found.get(key.name)
    if first_objects(client, folder, 1):
        return DIRECTORY
    with contextlib.suppress(FileNotFoundError):
        return client.stat(key)
    return None


def children(client: Client, prefix: Key, skip: int, detail: bool) -> Entries:
    """One level, named without the first `skip` characters. Its own marker is the name ""."""
    folders: list[str] = []
    for page in pages(client, prefix, shallow=True):
        given, folders = set(folders), list(page.prefixes)  # Some servers repeat these.
        for name, stat in page.objects(detail):
            if is_part(name) or (name == prefix.name and name[-1] == "/"):
                yield "", DIRECTORY
            elif name[-1] != "/":
                yield name[skip:], stat
            elif name not in folders:  # Some servers list a child's marker as an object.
                folders.append(name)
        for name in itertools.filterfalse(given.__contains__, folders):
            if name[-2:-1] in ("", "/"):
                # No path can name the level between two slashes, so its content is shown here.
                yield from children(client, prefix.named(name), skip, detail)
            else:
                yield name[skip:-1], DIRECTORY


def descendants(client: Client, prefix: Key, skip: int, detail: bool) -> Entries:
    """Like `children`, at all levels. Keys come in order, so no directory has to be remembered."""
    current = ""
    for key, stat in objects(client, prefix, detail):
        name = key[skip:]
        folder = name[: name.rfind("/") + 1]
        if folder != current:
            end = folder.find("/")
            while end >= 0:
                if end and folder[end - 1] != "/" and not current.startswith(folder[: end + 1]):
                    yield folder[:end], DIRECTORY
                end = folder.find("/", end + 1)
            current = folder
        yield ("", DIRECTORY) if name == folder or is_part(name) else (name, stat)
