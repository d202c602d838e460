"""What an object store must offer: a few requests, with no idea of files or directories."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, repeat
from typing import Any, NamedTuple, Protocol

from tffs.ops import FILE, Stat
from tffs.plugins.objectstore.transport.http import Body, Sink
from tffs.plugins.objectstore.transport.link import Link

type Guard = str | None
"""What a write may replace: a version, `ABSENT`, or with None anything."""
ABSENT = ""

type Attributes = dict[str, Any]
"""Content type, user metadata and the like, in the service's own form."""

type Receiver = Callable[[Stat, int, int], Sink]
"""Given the object, and the start and end of the bytes that follow, says where they go."""


class Key(NamedTuple):
    scheme: str
    bucket: str
    name: str

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}{'/' if self.name else ''}{self.name}"

    def named(self, name: str) -> Key:
        return Key(self.scheme, self.bucket, name)

    def as_prefix(self) -> Key:
        """The key of this directory's marker, with which all its content starts."""
        return self.named(self.name + "/") if self.name else self


@dataclass
class Page:
    names: list[str]
    stats: Iterable[Stat]
    """One for each name. They can be read once, and are made only then: few calls need them."""
    prefixes: list[str]
    token: str | None
    """Leads to the next page. A page with a token may be empty."""

    def objects(self, detail: bool = True) -> Iterator[tuple[str, Stat]]:
        return zip(self.names, self.stats if detail else repeat(FILE), strict=False)

    def without_first(self, count: int) -> Page:
        return Page(self.names[count:], islice(self.stats, count, None), self.prefixes, self.token)


class Limits(NamedTuple):
    max_put: int
    """Up to this, one request is better than an upload in parts."""
    min_part: int
    max_part: int
    min_reused: int
    """The smallest object that the service can take as the start of a new one."""
    max_reused_part: int | None
    """The most that one part may take from an object, or None if it takes objects whole."""
    max_copy: int | None
    delete_batch: int
    delete_tells_absence: bool = False
    max_near_put: int = 0
    """On a near store, `max_put` for bytes that are written at once and need no copy."""


class Part(NamedTuple):
    name: str
    version: str = ""
    checksum: str = ""
    """Of the bytes that were sent, if any were."""


class Upload(Protocol):
    """An object that is being put together from parts, numbered from 1."""

    def add(self, number: int, body: Body) -> Part: ...

    def reuse(self, number: int, source: Key, version: str, start: int, end: int) -> Part:
        """Make a part from stored bytes, on the server."""

    def checksum(self, body: Body) -> str: ...

    def finish(self, parts: Sequence[Part], guard: Guard) -> str:
        """Publish the parts, atomically. Returns the new version."""

    def release(self) -> None:
        """Remove all but the published object. This is the last call."""


class Client(Protocol):
    """Every method but `get` retries by itself. A guard that does not hold is ABORTED."""

    limits: Limits
    link: Link

    def get(self, key: Key, byte_range: str, receiver: Receiver) -> None:
        """Make one attempt. A range past the end is OUT_OF_RANGE."""

    def stat(self, key: Key) -> Stat: ...

    def list_page(
        self,
        prefix: Key,
        *,
        shallow: bool,
        token: str | None = None,
        after: str | None = None,
        limit: int = 1000,
    ) -> Page:
        """A page starts at `token`, or else about at the name `after`."""

    def attributes(
        self, content_type: str | None = None, metadata: Mapping[str, str] | None = None
    ) -> Attributes:
        """From the options of a writer. A service may take more."""

    def attributes_of(self, key: Key, stat: Stat, *, is_copy: bool = False) -> Attributes:
        """What a new version of the object in `stat`, or a copy of it, must be given."""

    def put(self, key: Key, body: Body, attributes: Attributes, guard: Guard) -> str:
        """Returns the new version."""

    def start_upload(self, key: Key, attributes: Attributes, *, will_reuse: bool) -> Upload: ...

    def copy(self, source: Key, target: Key, version: str | None) -> None:
        """Copy on the server. An object that is too large is INVALID_ARGUMENT."""

    def delete(self, key: Key, version: str | None = None) -> bool | None:
        """A missing object is no error. Returns whether there was one, or None if unknown."""

    def delete_batch(self, keys: Sequence[Key], versions: Mapping[Key, str | None]) -> list[Key]:
        """Delete from one bucket, guarded by `versions`. Returns the keys that may be left."""

    def list_buckets(self, root: Key) -> list[str]: ...

    def create_bucket(self, bucket: Key) -> None: ...

    def delete_bucket(self, bucket: Key) -> None: ...

    def sign(self, key: Key, expires: int, method: str) -> str: ...


def check_attributes(content_type: str | None, metadata: Mapping[str, str] | None) -> None:
    if content_type and not (content_type.isascii() and content_type.isprintable()):
        raise ValueError(f"invalid content type {content_type!r}")
    if metadata and not all(isinstance(text, str) for pair in metadata.items() for text in pair):
        raise ValueError("the names and values of metadata must be strings")
