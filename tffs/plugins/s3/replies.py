"""Reading what S3 answers: errors, XML, and an object's headers."""

import contextlib
import functools
import re
from collections.abc import Mapping
from datetime import datetime
from email.errors import HeaderParseError
from email.header import decode_header, make_header
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tffs.errors import Code
from tffs.ops import Stat
from tffs.plugins.objectstore.client import Key
from tffs.plugins.objectstore.retry import Effect, code_of_status, effect_of_status, failure

METADATA = "x-amz-meta-"
KEPT_HEADERS = {
    "cache-control": "CacheControl",
    "content-disposition": "ContentDisposition",
    "content-encoding": "ContentEncoding",
    "content-language": "ContentLanguage",
    "content-type": "ContentType",
    "expires": "Expires",
    "x-amz-server-side-encryption": "ServerSideEncryption",
    "x-amz-server-side-encryption-aws-kms-key-id": "SSEKMSKeyId",
    "x-amz-server-side-encryption-bucket-key-enabled": "BucketKeyEnabled",
    "x-amz-storage-class": "StorageClass",
    "x-amz-website-redirect-location": "WebsiteRedirectLocation",
}
"""What an append keeps, with boto3's name for each."""
_FIELDS = KEPT_HEADERS | {"x-amz-version-id": "VersionId", "x-amz-tagging-count": "TagCount"}

# Where the HTTP status alone would mislead.
_ERRORS = {
    "BadDigest": Code.DATA_LOSS,
    "XAmzContentChecksumMismatch": Code.DATA_LOSS,
    "BucketAlreadyExists": Code.ALREADY_EXISTS,
    "BucketAlreadyOwnedByYou": Code.ALREADY_EXISTS,
    "ExpiredToken": Code.UNAUTHENTICATED,
    "InvalidAccessKeyId": Code.UNAUTHENTICATED,
    "InvalidToken": Code.UNAUTHENTICATED,
    "SignatureDoesNotMatch": Code.UNAUTHENTICATED,
    "RequestTimeTooSkewed": Code.UNAUTHENTICATED,
    "ConditionalRequestConflict": Code.UNAVAILABLE,  # A race that has no winner yet.
    "IncompleteBody": Code.UNAVAILABLE,
    "OperationAborted": Code.UNAVAILABLE,
    "PriorRequestNotComplete": Code.UNAVAILABLE,
    "RequestTimeout": Code.UNAVAILABLE,
    "SlowDown": Code.UNAVAILABLE,
    "Throttling": Code.UNAVAILABLE,
    "ThrottlingException": Code.UNAVAILABLE,
    # These may also come in the body of a 200.
    "AccessDenied": Code.PERMISSION_DENIED,
    "NoSuchKey": Code.NOT_FOUND,
    "NoSuchUpload": Code.NOT_FOUND,
    "PreconditionFailed": Code.ABORTED,
}
_NAMESPACE = re.compile(rb' xmlns="[^"]*"')
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def error(status: int, name: str, message: str, key: Key, url: str) -> OSError:
    code = _ERRORS.get(name, code_of_status(status))
    cause = f"{name}: {message}" if name else f"HTTP {status} {message or _PHRASES.get(status, '')}"
    effect = Effect.REFUSED if name == "SlowDown" else effect_of_status(status)
    result = failure(code, cause, key, url, effect)
    vars(result)["s3_code"] = name
    return result


def parse(body: bytes) -> Element:
    """A reply's XML without its namespace. What is not XML is an empty <Error>."""
    try:
        return ElementTree.fromstring(_NAMESPACE.sub(b"", body.lstrip(), 1))
    except ElementTree.ParseError:
        return Element("Error")


def stat(headers: Mapping[str, str], size: int) -> Stat:
    modified, mtime_ns = _http_date(headers.get("last-modified", "Thu, 01 Jan 1970 00:00:00 GMT"))
    metadata = {}
    extra: dict[str, Any] = {"ETag": headers["etag"], "LastModified": modified}
    for name, value in headers.items():
        if name in _FIELDS:
            extra[_FIELDS[name]] = value
        elif name.startswith(METADATA):
            metadata[name[len(METADATA) :]] = _decoded(value)
    extra["Metadata"] = metadata
    return Stat(size, mtime_ns, False, False, headers["etag"], extra)


def _decoded(value: str) -> str:
    """S3 gives values that are not ASCII in the form of RFC 2047."""
    with contextlib.suppress(ValueError, HeaderParseError):  # Anyone may have stored anything.
        return str(make_header(decode_header(value))) if value.startswith("=?UTF-8?") else value
    return value


@functools.lru_cache(maxsize=1024)
def _http_date(text: str) -> tuple[datetime, int]:
    moment = parsedate_to_datetime(text)
    return moment, int(moment.timestamp()) * 10**9
