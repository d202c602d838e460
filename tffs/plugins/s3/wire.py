"""One signed request to the right region, with its reply checked."""

import contextlib
from collections.abc import Callable, Mapping
from typing import NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element

from tffs.plugins.objectstore.client import Key
from tffs.plugins.objectstore.retry import network_failure
from tffs.plugins.objectstore.transport.http import Body, NetworkError, Response, Stream
from tffs.plugins.objectstore.transport.pool import Pool
from tffs.plugins.s3 import listings, replies, signing
from tffs.plugins.s3.account import Account


class Operation(NamedTuple):
    name: str
    method: str
    root: str | None = None
    """The XML element of a good reply."""
    has_etag: bool = False
    """Whether a good reply has an ETag header."""
    patience: float = 1
    """How many read timeouts the server may work for in silence."""
    is_on_bucket: bool = False
    parse: Callable[[bytes], Element] = replies.parse


GET = Operation("GetObject", "GET", has_etag=True)
HEAD = Operation("HeadObject", "HEAD", has_etag=True)
PUT = Operation("PutObject", "PUT", has_etag=True)
COPY = Operation("CopyObject", "PUT", "CopyObjectResult", patience=15)
DELETE = Operation("DeleteObject", "DELETE")
DELETE_MANY = Operation("DeleteObjects", "POST", "DeleteResult", patience=3, is_on_bucket=True)
LIST = Operation(
    "ListObjectsV2",
    "GET",
    "ListBucketResult",
    patience=3,
    is_on_bucket=True,
    parse=listings.outline,
)
START = Operation("CreateMultipartUpload", "POST", "InitiateMultipartUploadResult")
PART = Operation("UploadPart", "PUT", has_etag=True)
PART_COPY = Operation("UploadPartCopy", "PUT", "CopyPartResult", patience=15)
FINISH = Operation("CompleteMultipartUpload", "POST", "CompleteMultipartUploadResult", patience=15)
HEAD_BUCKET = Operation("HeadBucket", "HEAD", is_on_bucket=True)
ABORT = Operation("AbortMultipartUpload", "DELETE")

_NO_XML = Element("")


class Wire:
    def __init__(self, account: Account) -> None:
        self.account, self.pool = account, Pool(account.settings)

    def send(
        self,
        operation: Operation,
        key: Key,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        body: Body | None = None,
        stream: Stream | None = None,
        may_redirect: bool = True,
    ) -> tuple[Response, Element]:
        """Make one attempt. For an operation on a bucket, `key` only names it in errors."""
        route = self.account.route(key)
        if operation.is_on_bucket:
            path = route.path.rstrip("/") or "/"
        else:
            path = route.path + quote(key.name)
        text = "&".join([f"{n}={quote(query[n], safe='')}" for n in sorted(query)]) if query else ""
        fields = {**self.account.headers(operation.name), **(headers or {}), "host": route.host}
        if not self.account.is_anonymous:
            credentials = self.account.sdk.credentials(key)
            signing.sign(credentials, route.region, operation.method, path, text, fields)
        if body is None and operation.method in ("PUT", "POST"):
            body = []
        url = f"{route.origin}{path}?{text}" if text else route.origin + path
        try:
            response = self.pool.send(
                operation.method, url, fields, body, stream, operation.patience
            )
        except NetworkError as error:
            raise network_failure(error, key, url) from None
        root = operation.parse(response.body) if response.body else _NO_XML
        if response.status < 300 and _is_answer(operation, response, root):
            return response, root
        if may_redirect and self._finds_other_region(operation, key, route.region, response, root):
            return self.send(operation, key, query, headers, body, stream, may_redirect=False)
        name, message = root.findtext("Code", ""), root.findtext("Message", "")
        if response.status < 300 and not name:
            message = f"with a reply that is not S3's answer to {operation.name}"
        raise replies.error(response.status, name, message, key, url)

    def _finds_other_region(
        self, operation: Operation, key: Key, tried: str, response: Response, root: Element
    ) -> bool:
        if response.status not in (301, 302, 307, 400) and operation is not HEAD_BUCKET:
            return False
        if region := response.headers.get("x-amz-bucket-region") or root.findtext("Region"):
            if region != tried:
                self.account.route(key, region)
        elif operation is HEAD or root.findtext("Code") == "IllegalLocationConstraintException":
            with contextlib.suppress(OSError):  # Even a refusal names the region.
                self.send(HEAD_BUCKET, key)
        return self.account.route(key).region != tried


def _is_answer(operation: Operation, response: Response, root: Element) -> bool:
    """A 200 can carry an error, or be cut short."""
    if operation.root:
        return root.tag.replace("Response", "Result") == operation.root  # Stores differ in this.
    return root.tag != "Error" and ("etag" in response.headers or not operation.has_etag)
