"""The checksums with which S3 checks a body, as they stand in a header."""

import base64
import hashlib

from zlib_ng import zlib_ng  # Its CRC32 is more than three times as fast as zlib's.

from tffs.plugins.objectstore.transport.http import Body


def crc32(body: Body) -> str:
    crc = 0
    for chunk in body:
        crc = zlib_ng.crc32(chunk, crc)
    return base64.b64encode(crc.to_bytes(4)).decode()


def md5(body: Body) -> str:
    """Slower, but every store takes it, in every request."""
    digest = hashlib.md5(usedforsecurity=False)
    for chunk in body:
        digest.update(chunk)
    return base64.b64encode(digest.digest()).decode()


HEADERS = {crc32: "x-amz-checksum-crc32", md5: "content-md5"}
