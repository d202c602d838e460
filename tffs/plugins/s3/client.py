"""S3's requests, as the object-store layer asks for them."""

import base64
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode
from xml.sax.saxutils import escape

from tffs.errors import Code, code_of
from tffs.ops import Stat
from tffs.plugins.objectstore.client import (
    Attributes,
    Guard,
    Key,
    Limits,
    Page,
    Receiver,
    check_attributes,
)
from tffs.plugins.objectstore.reading.download import extent
from tffs.plugins.objectstore.retry import failure, retried
from tffs.plugins.objectstore.transport.http import Body, Response, Sink
from tffs.plugins.objectstore.transport.link import MIB
from tffs.plugins.s3 import checksums, listings, replies, wire
from tffs.plugins.s3.account import Account
from tffs.plugins.s3.multipart import MultipartUpload, copy_source, guard_headers

LIMITS = Limits(
    max_put=8 * MIB,
    min_part=5 * MIB,
    max_part=5 << 30,
    min_reused=5 * MIB,
    max_reused_part=5 << 30,
    max_copy=256 * MIB,  # S3 allows 5 GB, but copies parts side by side much faster.
    delete_batch=250,  # S3 allows 1,000, but works through a batch one key at a time.
)
_STORAGE: tuple[str, ...] = ("x-amz-server-side-encryption", "x-amz-storage", "x-amz-website")
_FIXED_PART = 50 * MIB
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_NOT_IN_XML = re.compile("[\0-\x1f\ufffe\uffff]")


class S3Client:
    def __init__(self, account: Account) -> None:
        self._account, self._sdk, self._wire = account, account.sdk, wire.Wire(account)
        self.link = self._wire.pool.link
        fixed = LIMITS._replace(
            max_put=2 * _FIXED_PART,
            min_part=_FIXED_PART,
            max_part=_FIXED_PART,
            min_reused=_FIXED_PART,
            max_copy=5 * 10**9,
        )
        self.limits = fixed if account.has_fixed_parts else LIMITS

    def get(self, key: Key, byte_range: str, receiver: Receiver) -> None:
        def stream(response: Response) -> Sink:
            headers = response.headers
            span = extent(headers.get("content-range"), headers.get("content-length"))
            if span is None or "etag" not in headers:
                cause = "with a reply that is not an object"
                raise replies.error(response.status, "", cause, key, self._account.endpoint)
            return receiver(replies.stat(headers, span[2]), span[0], span[1])

        self._wire.send(wire.GET, key, None, {"range": byte_range}, None, stream)

    @retried
    def stat(self, key: Key) -> Stat:
        headers = self._wire.send(wire.HEAD, key)[0].headers
        return replies.stat(headers, int(headers["content-length"]))

    @retried
    def list_page(
        self,
        prefix: Key,
        *,
        shallow: bool,
        token: str | None = None,
        after: str | None = None,
        limit: int = 1000,
    ) -> Page:
        query = {"list-type": "2", "encoding-type": "url", "prefix": prefix.name}
        optional = {
            "delimiter": shallow and "/",
            "continuation-token": token,
            "start-after": after,
            "max-keys": str(limit),
        }
        query |= {name: value for name, value in optional.items() if value}
        response, outline = self._wire.send(wire.LIST, prefix, query)
        unusable = partial(failure, Code.UNKNOWN, key=prefix, url=self._account.endpoint)
        is_truncated = outline.findtext("IsTruncated")
        token = outline.findtext("NextContinuationToken") if is_truncated == "true" else None
        if not token and is_truncated != "false":
            raise unusable("the listing is cut short, with no way to go on")
        return listings.page(outline, response.body, token, unusable)

    def attributes(
        self,
        content_type: str | None = None,
        metadata: Mapping[str, str] | None = None,
        acl: str | None = None,
        **parameters: Any,
    ) -> Attributes:
        """`parameters` are those of boto3's put_object."""
        if not (content_type or metadata or acl or parameters):
            return {}
        content_type = parameters.pop("ContentType", content_type)
        metadata = parameters.pop("Metadata", metadata)
        check_attributes(content_type, metadata)
        headers = self._account.write_headers(parameters | ({"ACL": acl} if acl else {}))
        if content_type:
            headers["content-type"] = content_type
        for name, value in (metadata or {}).items():
            if not _HEADER_NAME.fullmatch(name):
                raise ValueError(f"S3 cannot store metadata named {name!r}")
            if not (value.isascii() and value.isprintable() and value == value.strip()):
                value = f"=?UTF-8?B?{base64.b64encode(value.encode()).decode()}?="  # RFC 2047
            headers[replies.METADATA + name.lower()] = value
        return headers

    def attributes_of(self, key: Key, stat: Stat, *, is_copy: bool = False) -> Attributes:
        old = stat.extra or {}
        # As with CopyObject, a copy is stored in the way of its own bucket.
        dropped = _STORAGE if is_copy else ()
        if any("encryption" in name for name in self._account.headers(wire.PUT.name)):
            dropped += _STORAGE[:1]
        kept = replies.KEPT_HEADERS.items()
        headers = {h: old[name] for h, name in kept if name in old and not h.startswith(dropped)}
        if int(old.get("TagCount", 0)):
            where = {"Bucket": key.bucket, "Key": key.name, **self._account.payer()}
            tags = self._sdk.call(key, "get_object_tagging", **where)["TagSet"]
            pairs = [(tag["Key"], tag["Value"]) for tag in tags]
            headers["x-amz-tagging"] = urlencode(pairs, quote_via=quote)
        return headers | self.attributes(None, old.get("Metadata", {}))

    @retried
    def put(self, key: Key, body: Body, attributes: Attributes, guard: Guard) -> str:
        checksum = checksums.crc32 if self._account.sends_crc32 else checksums.md5
        headers = {
            **attributes,
            **guard_headers(guard),
            checksums.HEADERS[checksum]: checksum(body),
        }
        return self._wire.send(wire.PUT, key, None, headers, body)[0].headers["etag"]

    def start_upload(
        self, key: Key, attributes: Attributes, *, will_reuse: bool
    ) -> MultipartUpload:
        return MultipartUpload(self._wire, key, attributes, will_reuse)

    @retried
    def copy(self, source: Key, target: Key, version: str | None) -> None:
        try:
            self._wire.send(wire.COPY, target, None, copy_source(source, version))
        except OSError as error:
            if getattr(error, "s3_code", "") == "NoSuchKey" or code_of(error) is Code.ABORTED:
                error.filename = str(source)
            else:
                error.filename, error.filename2 = str(source), str(target)
            raise

    @retried
    def delete(self, key: Key, version: str | None = None) -> None:
        try:
            self._wire.send(wire.DELETE, key, None, guard_headers(version))
        except FileNotFoundError as error:
            if getattr(error, "s3_code", "") == "NoSuchBucket":
                raise
        except OSError as error:
            if not version or code_of(error) is not Code.UNIMPLEMENTED:
                raise
            self.delete(key)  # This store has no guarded delete.

    @retried
    def delete_batch(self, keys: Sequence[Key], versions: Mapping[Key, str | None]) -> list[Key]:
        guards = {key.name: versions.get(key) for key in keys if not _NOT_IN_XML.search(key.name)}
        objects = "".join([_object_to_delete(*guard) for guard in guards.items()])
        body = [memoryview(f"<Delete><Quiet>true</Quiet>{objects}</Delete>".encode())]
        headers = {checksums.HEADERS[checksums.md5]: checksums.md5(body)}
        try:
            root = self._wire.send(wire.DELETE_MANY, keys[0], {"delete": ""}, headers, body)[1]
        except OSError as error:
            if code_of(error) in (
                Code.PERMISSION_DENIED,
                Code.UNIMPLEMENTED,
                Code.INVALID_ARGUMENT,
            ):
                return list(keys)
            raise
        refused = {item.findtext("Key") for item in root.iterfind("Error")}
        gone = guards.keys() - refused if refused <= guards.keys() else set()
        return [key for key in keys if key.name not in gone]

    def list_buckets(self, root: Key) -> list[str]:
        reply = self._sdk.call(root, "list_buckets")
        names = [bucket["Name"] for bucket in reply["Buckets"]]
        while token := reply.get("ContinuationToken"):
            reply = self._sdk.call(root, "list_buckets", ContinuationToken=token)
            names += [bucket["Name"] for bucket in reply["Buckets"]]
        return names

    def create_bucket(self, bucket: Key) -> None:
        region = self._account.region
        where = {"CreateBucketConfiguration": {"LocationConstraint": region}}
        is_default = region in ("us-east-1", "aws-global")  # S3 refuses to be told this one.
        self._sdk.call(
            bucket, "create_bucket", Bucket=bucket.bucket, **({} if is_default else where)
        )

    def delete_bucket(self, bucket: Key) -> None:
        self._sdk.call(bucket, "delete_bucket", Bucket=bucket.bucket)

    def sign(self, key: Key, expires: int, method: str) -> str:
        boto = self._sdk.client(self._account.route(key).region)
        parameters = {"Bucket": key.bucket, "Key": key.name, **self._account.payer()}
        with self._sdk.translating_errors(key):
            return str(boto.generate_presigned_url(f"{method.lower()}_object", parameters, expires))


def _object_to_delete(name: str, version: str | None) -> str:
    guard = f"<ETag>{escape(version)}</ETag>" if version else ""
    return f"<Object><Key>{escape(name)}</Key>{guard}</Object>"
