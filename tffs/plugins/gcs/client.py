"""Google Cloud Storage's requests, as the object-store layer asks for them."""

import datetime
import errno
import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from tffs import parallel
from tffs.errors import Code, code_of, from_errno, from_status
from tffs.ops import Stat
from tffs.plugins.gcs.account import Account
from tffs.plugins.gcs.composition import Composition
from tffs.plugins.gcs.wire import Wire, condition, crc32c, object_path, stat
from tffs.plugins.objectstore.client import (
    Attributes,
    Guard,
    Key,
    Limits,
    Page,
    Part,
    Receiver,
    check_attributes,
)
from tffs.plugins.objectstore.reading.download import extent
from tffs.plugins.objectstore.retry import may_have_acted, retried
from tffs.plugins.objectstore.transport.http import Body, Response, Sink
from tffs.plugins.objectstore.transport.link import MIB

API = "/storage/v1"
_KEPT = (
    "cacheControl",
    "contentDisposition",
    "contentEncoding",
    "contentLanguage",
    "contentType",
    "customTime",
    "kmsKeyName",
    "metadata",
    "storageClass",
)
_BATCH_ANSWER = re.compile(rb"content-id: <?response-(\d+)>?.*?HTTP/1\.1 (\d+)", re.I | re.DOTALL)


class GcsClient:
    limits = Limits(
        max_put=16 * MIB,
        min_part=8 * MIB,
        max_part=32 * MIB,
        min_reused=0,
        max_reused_part=None,
        max_copy=None,
        delete_batch=100,
        delete_tells_absence=True,
        max_near_put=256 * MIB,  # That is an emulator, which composes by copying.
    )

    def __init__(self, account: Account) -> None:
        self._account, self._wire = account, Wire(account)
        self.link = self._wire.pool.link

    def get(self, key: Key, byte_range: str, receiver: Receiver) -> None:
        def stream(response: Response) -> Sink:
            field = response.headers.get
            length = field("content-length") or field("x-goog-stored-content-length")
            span, generation = extent(field("content-range"), length), field("x-goog-generation")
            if not (span and generation):
                raise self._wire.error(response, key)
            return receiver(Stat(span[2], version=generation), span[0], span[1])

        # Unless gzip is accepted, such an object comes decompressed, and whole despite the range.
        headers = {"range": byte_range, "accept-encoding": "gzip"}
        path = f"/download{API}{object_path(key)}"
        self._wire.send("GET", key, path, {"alt": "media"}, headers, None, stream)

    @retried
    def stat(self, key: Key) -> Stat:
        return stat(self._wire.ask("GET", key, API + object_path(key), {}, needs="generation"))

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
        query = {
            "prefix": prefix.name,
            "pageToken": token,
            "startOffset": after,
            "maxResults": limit,
            "prettyPrint": "false",
        }
        if shallow:  # The second shows the empty folders of a hierarchical bucket.
            query |= {"delimiter": "/", "includeFoldersAsPrefixes": "true"}
        reply = self._wire.ask("GET", prefix, f"{API}/b/{prefix.bucket}/o", query)
        items, prefixes = reply.get("items") or [], reply.get("prefixes") or []
        names = [item["name"] for item in items]
        return Page(names, map(stat, items), prefixes, reply.get("nextPageToken"))

    def attributes(
        self,
        content_type: str | None = None,
        metadata: Mapping[str, str] | None = None,
        acl: str | None = None,
        fixed_key_metadata: Mapping[str, str] | None = None,
        kms_key_name: str | None = None,
    ) -> Attributes:
        """The last three are spelled as in gcsfs."""
        given: Attributes = {"contentType": content_type, "metadata": dict(metadata or {})}
        for name, value in (fixed_key_metadata or {}).items():
            field = re.sub("_(.)", lambda found: found[1].upper(), name)
            if field not in _KEPT:
                raise ValueError(f"unknown name {name!r} in fixed_key_metadata")
            given[field] = value
        check_attributes(given["contentType"], metadata)
        given |= {"predefinedAcl": acl, "kmsKeyName": kms_key_name or self._account.kms_key_name}
        return {name: value for name, value in given.items() if value}

    def attributes_of(self, key: Key, stat: Stat, *, is_copy: bool = False) -> Attributes:
        return {name: value for name, value in (stat.extra or {}).items() if name in _KEPT}

    @retried
    def put(self, key: Key, body: Body, attributes: Attributes, guard: Guard) -> str:
        resource, query = _destination(key, attributes, guard)
        resource["crc32c"] = resource.get("crc32c") or crc32c(body)
        boundary = os.urandom(16).hex()
        head = (
            f"--{boundary}\r\nContent-Type: application/json\r\n\r\n{json.dumps(resource)}\r\n"
            f"--{boundary}\r\nContent-Type: {resource['contentType']}\r\n\r\n"
        )
        whole = [memoryview(head.encode()), *body, memoryview(f"\r\n--{boundary}--".encode())]
        headers = {"content-type": f"multipart/related; boundary={boundary}"}
        path, query["uploadType"] = f"/upload{API}/b/{key.bucket}/o", "multipart"
        response = self._wire.send("POST", key, path, query, headers, whole)
        return str(self._wire.read(response, key, needs="generation")["generation"])

    def start_upload(self, key: Key, attributes: Attributes, *, will_reuse: bool) -> Composition:
        return Composition(self, key, attributes)

    @retried
    def compose(
        self, key: Key, sources: Sequence[Part], attributes: Attributes, guard: Guard
    ) -> str:
        destination, query = _destination(key, attributes, guard)
        query["destinationPredefinedAcl"] = query.pop("predefinedAcl")
        listed = [{"name": name, "generation": int(version)} for name, version, _ in sources]
        request = {"destination": destination, "sourceObjects": listed}
        path = f"{API}{object_path(key)}/compose"
        return str(self._wire.ask("POST", key, path, query, request, "generation")["generation"])

    def copy(self, source: Key, target: Key, version: str | None) -> None:
        path = f"{API}{object_path(source)}/rewriteTo{object_path(target)}"
        query = {
            "ifSourceGenerationMatch": version,
            "destinationKmsKeyName": self._account.kms_key_name,
        }
        rewrite = retried(self._wire.ask)
        try:
            while not (reply := rewrite("POST", source, path, query, {}, "done"))["done"]:
                query["rewriteToken"] = reply["rewriteToken"]
                parallel.check_cancelled()
        except OSError as error:
            error.filename2 = str(target)
            raise

    def delete(self, key: Key, version: str | None = None) -> bool | None:
        try:
            self._delete(key, version)
        except FileNotFoundError as error:
            return None if may_have_acted(error) else False
        return True

    @retried
    def _delete(self, key: Key, version: str | None) -> None:
        response = self._wire.send("DELETE", key, API + object_path(key), condition(version))
        if response.body.strip() not in (b"", b"null"):
            self._wire.read(response, key)

    @retried
    def delete_batch(self, keys: Sequence[Key], versions: Mapping[Key, str | None]) -> list[Key]:
        boundary = os.urandom(16).hex()
        targets = [
            self._wire.target(API + object_path(k), condition(versions.get(k))) for k in keys
        ]
        calls = "".join(
            f"--{boundary}\r\nContent-Type: application/http\r\nContent-ID: <{index}>\r\n\r\n"
            f"DELETE {target} HTTP/1.1\r\n\r\n\r\n"
            for index, target in enumerate(targets)
        )
        headers = {"content-type": f"multipart/mixed; boundary={boundary}"}
        body = [memoryview(f"{calls}--{boundary}--\r\n".encode())]
        try:
            reply = self._wire.send(
                "POST", keys[0], f"/batch{API}", None, headers, body, None, 3
            ).body
        except OSError as error:
            if code_of(error) in (Code.NOT_FOUND, Code.UNIMPLEMENTED):
                return list(keys)
            raise
        answers = _BATCH_ANSWER.findall(reply)
        gone = {int(index) for index, status in answers if status in (b"200", b"204", b"404")}
        return [key for index, key in enumerate(keys) if index not in gone]

    def list_buckets(self, root: Key) -> list[str]:
        project = self._project(root)
        return self._account.call(
            root, lambda sdk: [b.name for b in sdk.list_buckets(project=project, retry=None)]
        )

    def create_bucket(self, bucket: Key) -> None:
        where = {"project": self._project(bucket), "location": self._account.location}
        try:
            self._account.call(
                bucket, lambda sdk: sdk.create_bucket(bucket.bucket, **where, retry=None)
            )
        except OSError as error:
            if code_of(error) is Code.ABORTED:
                raise from_errno(errno.EEXIST, str(bucket), error.strerror or "") from None
            raise

    def delete_bucket(self, bucket: Key) -> None:
        billed = self._account.billed
        self._account.call(bucket, lambda sdk: sdk.bucket(bucket.bucket, billed).delete(retry=None))

    def sign(self, key: Key, expires: int, method: str) -> str:
        payer = {"userProject": self._account.billed} if self._account.billed else None

        def signed(sdk: Any) -> str:
            blob, lifetime = (
                sdk.bucket(key.bucket).blob(key.name),
                datetime.timedelta(seconds=expires),
            )
            url = blob.generate_signed_url(
                lifetime, method=method, version="v4", query_parameters=payer
            )
            return str(url)

        try:
            return self._account.call(key, signed)
        except AttributeError:  # How the SDK says that the credentials cannot sign.
            cause = "signing a URL needs the key of a service account"
            raise from_status(Code.UNAUTHENTICATED, cause, str(key)) from None

    def _project(self, key: Key) -> str:
        if self._account.project:
            return self._account.project
        if self._account.endpoint.startswith("http://"):  # An emulator takes any project.
            return "none"
        raise from_status(Code.INVALID_ARGUMENT, "this needs the option project", str(key))


def _destination(
    key: Key, attributes: Attributes, guard: Guard
) -> tuple[Attributes, dict[str, object]]:
    """The resource and the query of a request that creates an object."""
    resource = {"contentType": "application/octet-stream", **attributes, "name": key.name}
    kms_key = resource.pop("kmsKeyName", "").partition("/cryptoKeyVersions/")[0]
    acl = resource.pop("predefinedAcl", None)
    return resource, {**condition(guard), "kmsKeyName": kms_key or None, "predefinedAcl": acl}
