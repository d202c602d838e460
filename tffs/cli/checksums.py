"""The checksums that listings carry, and how to compute each from a file's content."""

import base64
import hashlib
import itertools
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from tffs.ops import Stat

CHUNK = 1 << 20
Chunks = Iterable[bytes]
"""A file's content, in pieces of `CHUNK` bytes but for the last."""

_USUAL_PART_CHUNKS = (5, 8, 16, 50)
# Some servers give zeros to every object that they did not write themselves.
_ETAG = re.compile(r'"?(?!0{32})([0-9a-f]{32})(?:-(\d+))?"?')


class Checksum(NamedTuple):
    kind: str
    value: bytes
    compute: Callable[[Chunks], bytes]


def listed(stat: Stat) -> Checksum | None:
    """A match shows that the content is the same. A mismatch shows nothing, as this may be a
    guess: an encrypted object's ETag only looks like an MD5, and no listing gives part sizes.
    """
    extra = stat.extra or {}
    if "md5Hash" in extra:
        return Checksum("md5", base64.b64decode(extra["md5Hash"]), _md5)
    if "crc32c" in extra:
        return Checksum("crc32c", base64.b64decode(extra["crc32c"]), _crc32c)
    if not (etag := _ETAG.fullmatch(stat.version or "")):
        return None
    if not etag[2]:
        return Checksum("md5", bytes.fromhex(etag[1]), _md5)
    for part in _USUAL_PART_CHUNKS:
        if -(-stat.size // (part * CHUNK)) == int(etag[2]):
            return Checksum("md5 of parts", bytes.fromhex(etag[1]), partial(_md5_of_parts, part))
    return None


def _md5(chunks: Chunks) -> bytes:
    digest = hashlib.md5(usedforsecurity=False)
    for chunk in chunks:
        digest.update(chunk)
    return digest.digest()


def _md5_of_parts(chunks_per_part: int, chunks: Chunks) -> bytes:
    parts = itertools.groupby(enumerate(chunks), lambda pair: pair[0] // chunks_per_part)
    return _md5(_md5(chunk for _, chunk in part) for _, part in parts)


def _crc32c(chunks: Chunks) -> bytes:
    import google_crc32c  # It comes with the plugin whose listings hold this checksum.

    value = 0
    for chunk in chunks:
        value = google_crc32c.extend(value, chunk)
    return value.to_bytes(4)
