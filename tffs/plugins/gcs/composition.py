"""A large write on GCS: temporary objects beside the target, composed into it."""

import itertools
import os
from collections.abc import Sequence
from typing import Protocol

from tffs import parallel
from tffs.plugins.gcs.wire import crc32c
from tffs.plugins.objectstore import bulk, keys
from tffs.plugins.objectstore.client import Attributes, Client, Guard, Key, Part
from tffs.plugins.objectstore.listing import PART_SUFFIX
from tffs.plugins.objectstore.transport.http import Body
from tffs.plugins.objectstore.writing.assembly import PARTS_AT_ONCE

MAX_COMPONENTS = 32


class Composer(Client, Protocol):
    def compose(
        self, key: Key, sources: Sequence[Part], attributes: Attributes, guard: Guard
    ) -> str: ...


class Composition:
    def __init__(self, client: Composer, key: Key, attributes: Attributes) -> None:
        self._client, self._key, self._attributes = client, key, attributes
        # Components must match the result in these, and are of no use to anyone else.
        self._shared = {n: v for n, v in attributes.items() if n in ("storageClass", "kmsKeyName")}
        # Beside the target, where its writer has rights, unless that would make too long a name.
        name = key.name.encode()[: keys.MAX_NAME_BYTES - 40]
        self._stem = f"{name[: name.rfind(b'/') + 1].decode()}.{os.urandom(8).hex()}"
        self._numbers = itertools.count()
        self._temporaries: list[Key] = []

    def add(self, number: int, body: Body) -> Part:
        key, checksum = self._new_temporary(), crc32c(body)
        generation = self._client.put(key, body, self._shared | {"crc32c": checksum}, None)
        return Part(key.name, generation, checksum)

    def reuse(self, number: int, source: Key, version: str, start: int, end: int) -> Part:
        return Part(source.name, version)

    def checksum(self, body: Body) -> str:
        return crc32c(body)

    def finish(self, parts: Sequence[Part], guard: Guard) -> str:
        while len(parts) > MAX_COMPONENTS:
            groups = [parts[i : i + MAX_COMPONENTS] for i in range(0, len(parts), MAX_COMPONENTS)]
            parts = parallel.collect(self._merge, groups, PARTS_AT_ONCE)
        return self._client.compose(self._key, parts, self._attributes, guard)

    def release(self) -> None:
        bulk.delete(self._client, self._temporaries)

    def _merge(self, parts: Sequence[Part]) -> Part:
        merged = self._new_temporary()
        return Part(merged.name, self._client.compose(merged, parts, self._shared, None))

    def _new_temporary(self) -> Key:
        key = self._key.named(f"{self._stem}-{next(self._numbers)}{PART_SUFFIX}")
        self._temporaries.append(key)  # First, since a request that fails may still create it.
        return key
