"""Copying and deleting on the server, one object or many."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter

from tffs import parallel
from tffs.errors import Code, code_of, combined, from_status, with_undeleted
from tffs.ops import Stat
from tffs.plugins.objectstore import listing
from tffs.plugins.objectstore.client import Client, Key
from tffs.plugins.objectstore.writing.assembly import Assembly

_BATCHES_AT_ONCE = 16
_LEAST_BATCH = 20


def copy(client: Client, source: Key, target: Key, stat: Stat | None = None) -> None:
    """Copy an object of any size. With `stat`, only that version of it."""
    limit = client.limits.max_copy or math.inf
    if stat is None:
        try:
            return client.copy(source, target, None)
        except OSError as error:
            if code_of(error) is not Code.INVALID_ARGUMENT:
                raise
            if (stat := client.stat(source)).size <= limit:
                raise
    if stat.size <= limit:
        return client.copy(source, target, stat.version)
    attributes = client.attributes_of(source, client.stat(source), is_copy=True)
    assembly = Assembly(client, target, attributes, (source, stat))
    try:
        assembly.finish(None)
    finally:
        assembly.release()


def move(client: Client, source: Key, target: Key, stat: Stat) -> None:
    copy(client, source, target, stat)
    delete_moved(client, source, {source.name: stat}, [(source.name, client.stat(source))])


def delete_moved(
    client: Client, source: Key, copied: dict[str, Stat], now: Iterable[tuple[str, Stat]]
) -> None:
    """Delete the versions that were copied. `now` serves where a store ignores guards."""
    states = {name: (stat.version, stat.size) for name, stat in copied.items()}
    if {name: (stat.version, stat.size) for name, stat in now if name in states} != states:
        cause = "the source changed while it was copied, so it was not deleted"
        raise from_status(Code.ABORTED, cause, str(source))
    versions = {source.named(name): stat.version for name, stat in copied.items()}
    delete(client, versions, versions)


def copy_tree(client: Client, source: Key, target: Key) -> dict[str, Stat]:
    """Copy all under one prefix to another. Returns the objects that were there."""
    seen: dict[str, Stat] = {}

    def worth_copying() -> Iterator[str]:
        """A marker is copied only if it keeps an empty directory, or holds bytes."""
        marker = None
        for name, stat in listing.objects(client, source):
            if listing.is_part(name):
                continue
            seen[name] = stat._replace(extra=None)
            if marker and not name.startswith(marker):
                yield marker
            marker = name if name[-1] == "/" and not stat.size else None
            if marker is None:
                yield name
        if marker:
            yield marker

    def copy_one(name: str) -> None:
        new = target.named(target.name + name[len(source.name) :])
        if new.bucket == source.bucket and new.name.startswith(source.name):
            cause = f"the copy would overwrite part of its source {str(source)!r}"
            raise from_status(Code.INVALID_ARGUMENT, cause, str(new))
        if name[-1] != "/" or seen[name].size:
            copy(client, source.named(name), new, seen[name])
        elif new.name:
            client.put(new, [], {}, None)

    parallel.each(copy_one, worth_copying(), client.link.concurrency, may_share_core=True)
    return seen


def delete(client: Client, keys: Iterable[Key], versions: Mapping[Key, str | None] = {}) -> int:
    """Delete all that can be, and raise for the rest. Returns how many keys there were."""
    failures: list[OSError] = []
    count = 0

    def batches() -> Iterator[list[Key]]:
        """They start small, so that a few keys are deleted side by side too."""
        nonlocal count
        most = client.limits.delete_batch
        for _, rest in itertools.groupby(keys, attrgetter("bucket")):
            while batch := list(itertools.islice(rest, min(_LEAST_BATCH + count // 2, most))):
                count += len(batch)
                yield batch

    def delete_one(key: Key) -> None:
        try:
            client.delete(key, versions.get(key))
        except OSError as error:
            if code_of(error) not in (Code.PERMISSION_DENIED, Code.ABORTED):
                raise
            failures.append(error)

    def delete_batch(batch: list[Key]) -> None:
        # Asked singly, what a batch refused gets the usual retries and an error of its own.
        left = client.delete_batch(batch, versions) if len(batch) > 1 else batch
        parallel.each(delete_one, left, min(len(left), _BATCHES_AT_ONCE))

    parallel.each(delete_batch, batches(), _BATCHES_AT_ONCE)
    if failures:
        markers = sum(failure.filename.endswith("/") for failure in failures)
        raise with_undeleted(combined(failures), len(failures) - markers, max(markers, 1))
    return count
