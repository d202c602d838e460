"""The ops table of an object store."""

import contextlib
import errno
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tffs.errors import Code, code_of, from_errno, with_undeleted
from tffs.ops import DIRECTORY, PROFILES, Reader, Span, Stat
from tffs.plugins.objectstore import bulk, keys, listing
from tffs.plugins.objectstore.client import Client, Key
from tffs.plugins.objectstore.lookup import Lookup
from tffs.plugins.objectstore.reading.download import at_one_version
from tffs.plugins.objectstore.reading.opening import Opener
from tffs.plugins.objectstore.reading.whole import WholeReads
from tffs.plugins.objectstore.writing.writer import ObjectWriter

MAX_SIGNED_SECONDS = 7 * 24 * 3600


class ObjectStore:
    traits = PROFILES["object-store"]
    names_per_request = 8
    may_share_core = True

    def __init__(self, client: Client) -> None:
        self.client = client
        self._opener = Opener(client)
        self._whole_reads = WholeReads(client)
        self._lookup = Lookup(client)

    @property
    def concurrency(self) -> int:
        return self.client.link.concurrency

    def translate_name(self, uri: str) -> str:
        return uri

    # Files

    def new_random_access_file(self, uri: str) -> Reader:
        key = keys.of_file(uri)
        with self._lookup.noticing_directory(key):
            return self._opener.open(key)

    def read_range(self, uri: str, start: int = 0, end: int | None = None) -> bytes:
        key = keys.of_file(uri)
        if not start and end is None:
            return self._whole_reads.read(key)
        return at_one_version(self.client, key, lambda download: download.read(start, end))

    def read_ranges(self, uri: str, spans: Sequence[Span]) -> list[bytes]:
        return at_one_version(
            self.client, keys.of_file(uri), lambda download: download.read_spans(spans)
        )

    def new_writable_file(self, uri: str, **attributes: Any) -> ObjectWriter:
        return ObjectWriter(self.client, keys.of_file(uri), self.client.attributes(**attributes))

    def new_appendable_file(self, uri: str, **attributes: Any) -> ObjectWriter:
        return self.new_writable_file(uri, **attributes).appending()

    def new_exclusive_file(self, uri: str, **attributes: Any) -> ObjectWriter:
        return self.new_writable_file(uri, **attributes).exclusively()

    def delete_file(self, uri: str) -> None:
        self._lookup.delete(keys.of_file(uri))

    def delete_files(self, uris: Iterable[str], *, versions: Mapping[str, str | None] = {}) -> None:
        guards = {keys.of_file(uri): version for uri, version in versions.items()}
        bulk.delete(self.client, map(keys.of_file, uris), guards)

    def copy_file(self, source: str, target: str) -> None:
        old, new = keys.of_file(source), keys.of_file(target)
        with self._lookup.noticing_directory(old):
            if old == new:
                self.client.stat(old)
                raise keys.onto_itself(source, target)
            bulk.copy(self.client, old, new)

    def rename_file(self, source: str, target: str) -> None:
        old, new = keys.of_file(source), keys.of_file(target)
        with self._lookup.noticing_directory(old):
            stat = self.client.stat(old)
        if old != new:
            bulk.move(self.client, old, new, stat)

    def sign(self, uri: str, expires: int = 3600, method: str = "GET") -> str:
        if not 0 < expires <= MAX_SIGNED_SECONDS:
            raise ValueError(f"a signed URL lasts 1 to {MAX_SIGNED_SECONDS} seconds, not {expires}")
        if method.upper() not in ("GET", "HEAD", "PUT", "DELETE"):
            raise ValueError(f"cannot sign {method!r}: use GET, HEAD, PUT or DELETE")
        return self.client.sign(keys.of_file(uri), int(expires), method.upper())

    # What is at a path

    def stat(self, uri: str) -> Stat:
        return self._lookup.stat(keys.parse(uri))

    def is_directory(self, uri: str) -> bool:
        key = keys.parse(uri)
        try:
            stat = listing.look(self.client, key) if key.name else self.stat(uri)
        except PermissionError:
            stat = self.stat(uri)
        if stat is None:
            raise from_errno(errno.ENOENT, uri)
        return stat.is_dir

    def scan(
        self, uri: str, *, recursive: bool = False, prefix: str = "", detail: bool = True
    ) -> Iterator[tuple[str, Stat]]:
        key = keys.parse(uri)
        if not key.bucket:
            yield from self._scan_buckets(key, recursive, prefix)
            return
        folder = key.as_prefix().name
        entries = listing.descendants if recursive else listing.children
        is_found = not key.name
        for entry in entries(self.client, key.named(folder + prefix), len(folder), detail):
            is_found = True
            if entry[0]:
                yield entry
        # An empty result is all that a search with a prefix needs to know.
        if not is_found and not prefix:
            raise self._not_a_directory(key)

    def get_children(self, uri: str) -> list[str]:
        # A name can be both an object and a prefix.
        return list(dict(self.scan(uri, detail=False)))

    # Directories

    def create_dir(self, uri: str) -> None:
        key = keys.parse(uri)
        if self._look(key):
            raise from_errno(errno.EEXIST, uri)
        self._make_directory(key)

    def recursively_create_dir(self, uri: str) -> None:
        key = keys.parse(uri)
        if (stat := self._look(key)) is None:
            with contextlib.suppress(FileExistsError):
                self._make_directory(key)
        elif not stat.is_dir:
            raise from_errno(errno.ENOTDIR, uri)

    def delete_dir(self, uri: str) -> None:
        marker = (key := keys.of_directory(uri)).as_prefix()
        found = listing.first_objects(self.client, marker, 2)
        if found.keys() - {marker.name}:
            raise from_errno(errno.ENOTEMPTY, uri)
        if found and found[marker.name].size:
            raise from_errno(errno.ENOTEMPTY, uri, "its marker holds bytes")
        if not key.name:
            self.client.delete_bucket(key)
        elif found:
            self.client.delete(marker)
        else:
            raise self._not_a_directory(key)

    def delete_recursively(self, uri: str) -> None:
        key = keys.of_directory(uri)
        try:
            names = listing.objects(self.client, key.as_prefix(), detail=False)
            count = bulk.delete(self.client, (key.named(name) for name, _ in names))
        except PermissionError:
            if self.stat(uri).is_dir:
                raise
            count = 0
        if not key.name:
            self.client.delete_bucket(key)
        elif not count:
            self.client.stat(key)
            try:
                self.client.delete(key)
            except OSError as error:
                raise with_undeleted(error, 1, 0) from None

    def copy_tree(self, source: str, target: str) -> None:
        self._copy_tree(keys.of_directory(source), keys.of_directory(target))

    def rename_tree(self, source: str, target: str) -> None:
        old, new = keys.of_directory(source), keys.of_directory(target)
        if old == new:
            self.stat(source)
            return
        keys.refuse_overlap(old, new)
        if (stat := self._look(new)) and not stat.is_dir:
            raise from_errno(errno.ENOTDIR, target)
        if stat and next(self.scan(target), None):
            raise from_errno(errno.ENOTEMPTY, target)
        copied = self._copy_tree(old, new)
        bulk.delete_moved(self.client, old, copied, listing.objects(self.client, old.as_prefix()))

    def _copy_tree(self, source: Key, target: Key) -> dict[str, Stat]:
        keys.refuse_overlap(source, target)
        copied = bulk.copy_tree(self.client, source.as_prefix(), target.as_prefix())
        if not copied and source.name:
            raise self._not_a_directory(source)
        return copied

    def _scan_buckets(self, root: Key, recursive: bool, prefix: str) -> Iterator[tuple[str, Stat]]:
        for bucket in self.client.list_buckets(root):
            if bucket.startswith(prefix):
                yield bucket, DIRECTORY
                below = self.scan(f"{root}{bucket}", recursive=True) if recursive else ()
                yield from ((f"{bucket}/{name}", stat) for name, stat in below)

    def _look(self, key: Key) -> Stat | None:
        """What is at a path that should be free, as far as we may ask."""
        try:
            return listing.look(self.client, key) if key.name else self.stat(str(key))
        except FileNotFoundError:
            return None
        except OSError as error:
            if code_of(error) is not Code.PERMISSION_DENIED:
                raise
            return None if key.name else DIRECTORY  # The bucket is there.

    def _make_directory(self, key: Key) -> None:
        if key.name:
            self.client.put(key.as_prefix(), [], {}, None)
        else:
            self.client.create_bucket(key)

    def _not_a_directory(self, key: Key) -> OSError:
        try:
            self.client.stat(key)
        except PermissionError:  # We could list, so that is how this key is told "missing".
            return from_errno(errno.ENOENT, str(key))
        return from_errno(errno.ENOTDIR, str(key))
