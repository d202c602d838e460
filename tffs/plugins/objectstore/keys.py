"""From URIs to keys, refusing what no request could serve."""

import errno
import re

from tffs.errors import Code, from_errno, from_status
from tffs.plugins.objectstore.client import Key

MAX_NAME_BYTES = 1024
_BUCKET = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,254}")


def parse(uri: str) -> Key:
    scheme, _, rest = uri.partition("://")
    bucket, _, name = rest.partition("/")
    if (bucket or name) and not _BUCKET.fullmatch(bucket):
        cause = f"{bucket!r} is not the name of a bucket; write {scheme}://BUCKET/NAME"
        raise from_status(Code.INVALID_ARGUMENT, cause, uri)
    try:
        if len(name.encode()) > MAX_NAME_BYTES:
            raise from_errno(errno.ENAMETOOLONG, uri, f"the limit is {MAX_NAME_BYTES} bytes")
    except UnicodeEncodeError:
        raise from_errno(errno.EILSEQ, uri, "the name of an object must be UTF-8") from None
    return Key(scheme, bucket, name)


def of_file(uri: str) -> Key:
    key = parse(uri)
    if not key.name or key.name[-1] == "/":
        raise from_errno(errno.EISDIR, uri)
    return key


def of_directory(uri: str) -> Key:
    key = parse(uri)
    if not key.bucket:
        raise from_status(Code.INVALID_ARGUMENT, "this needs the name of a bucket", uri)
    return key


def refuse_overlap(source: Key, target: Key) -> None:
    if source.bucket == target.bucket and target.as_prefix().name.startswith(
        source.as_prefix().name
    ):
        raise onto_itself(str(source), str(target))


def onto_itself(source: str, target: str) -> OSError:
    cause = f"cannot copy or move {source!r} onto or into itself"
    return from_status(Code.INVALID_ARGUMENT, cause, target)
