"""S3's multipart upload."""

import contextlib
from collections.abc import Sequence
from urllib.parse import quote
from xml.sax.saxutils import escape

from tffs.plugins.objectstore.client import ABSENT, Attributes, Guard, Key, Part
from tffs.plugins.objectstore.retry import may_have_acted, retried
from tffs.plugins.objectstore.transport.http import Body
from tffs.plugins.s3 import checksums, wire


def guard_headers(guard: Guard) -> dict[str, str]:
    if guard is None:
        return {}
    return {"if-none-match": "*"} if guard == ABSENT else {"if-match": guard}


def copy_source(source: Key, version: str | None) -> dict[str, str]:
    guard = {"x-amz-copy-source-if-match": version} if version else {}
    return {"x-amz-copy-source": quote(f"{source.bucket}/{source.name}"), **guard}


class MultipartUpload:
    def __init__(
        self, connection: wire.Wire, key: Key, attributes: Attributes, will_reuse: bool
    ) -> None:
        self._wire, self._key = connection, key
        self._is_finished = self._has_lost_start = False
        # An upload that declares CRC32 needs it for each part, and not all stores sum a copied one.
        self._has_crc32 = connection.account.sends_crc32 and not will_reuse
        self._sum = checksums.crc32 if self._has_crc32 else checksums.md5
        declared = {"x-amz-checksum-algorithm": "CRC32"} if self._has_crc32 else {}
        self._id = ""
        try:
            self._id = self._start(attributes | declared)
        finally:
            if self._has_lost_start:
                with contextlib.suppress(OSError):  # An upload with no parts costs nothing.
                    self._abort_unheard_of()

    @retried
    def _start(self, headers: Attributes) -> str:
        try:
            root = self._wire.send(wire.START, self._key, {"uploads": ""}, headers)[1]
        except OSError as error:
            self._has_lost_start |= may_have_acted(error)
            raise
        return root.findtext("UploadId", "")

    def checksum(self, body: Body) -> str:
        return self._sum(body)

    @retried
    def add(self, number: int, body: Body) -> Part:
        headers = {checksums.HEADERS[self._sum]: (checksum := self._sum(body))}
        response = self._wire.send(wire.PART, self._key, self._part(number), headers, body)[0]
        return Part(response.headers["etag"], checksum=checksum)

    @retried
    def reuse(self, number: int, source: Key, version: str, start: int, end: int) -> Part:
        headers = copy_source(source, version)
        if number > 1 or end > 5 << 20:  # S3 takes a range only from an object above 5 MB.
            headers["x-amz-copy-source-range"] = f"bytes={start}-{end - 1}"
        root = self._wire.send(wire.PART_COPY, self._key, self._part(number), headers)[1]
        return Part(root.findtext("ETag", ""))

    @retried
    def finish(self, parts: Sequence[Part], guard: Guard) -> str:
        listed = "".join(self._describe(number, part) for number, part in enumerate(parts, 1))
        body = [memoryview(f"<CompleteMultipartUpload>{listed}</CompleteMultipartUpload>".encode())]
        query, headers = {"uploadId": self._id}, guard_headers(guard)
        root = self._wire.send(wire.FINISH, self._key, query, headers, body)[1]
        self._is_finished = True
        return '"{}"'.format(root.findtext("ETag", "").strip('"'))

    def release(self) -> None:
        if not self._is_finished:
            self._abort(self._id)

    @retried
    def _abort(self, upload_id: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._wire.send(wire.ABORT, self._key, {"uploadId": upload_id})

    def _abort_unheard_of(self) -> None:
        """A start whose reply was lost left an upload of this key that never got a part."""
        key, call = self._key, self._wire.account.sdk.call
        reply = call(key, "list_multipart_uploads", Bucket=key.bucket, Prefix=key.name)
        for upload_id in [u["UploadId"] for u in reply.get("Uploads", []) if u["Key"] == key.name]:
            with contextlib.suppress(FileNotFoundError):
                parts = call(key, "list_parts", Bucket=key.bucket, Key=key.name, UploadId=upload_id)
                if upload_id != self._id and not parts.get("Parts"):
                    self._abort(upload_id)

    def _describe(self, number: int, part: Part) -> str:
        crc32 = f"<ChecksumCRC32>{part.checksum}</ChecksumCRC32>" if self._has_crc32 else ""
        fields = f"<PartNumber>{number}</PartNumber><ETag>{escape(part.name)}</ETag>{crc32}"
        return f"<Part>{fields}</Part>"

    def _part(self, number: int) -> dict[str, str]:
        return {"partNumber": str(number), "uploadId": self._id}
