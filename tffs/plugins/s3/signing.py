"""Signature Version 4, with the day's key kept. Tests compare it with botocore's."""

import functools
import hashlib
import hmac
import time
from typing import Protocol

from tffs.plugins.objectstore.transport.http import ANY_BYTES

UNSIGNED_PAYLOAD = "UNSIGNED-PAYLOAD"


class Credentials(Protocol):
    access_key: str
    secret_key: str
    token: str | None


def sign(
    credentials: Credentials,
    region: str,
    method: str,
    path: str,
    query: str,
    headers: dict[str, str],
) -> None:
    """Add the signature to `headers`, whose names are in lower case.

    `path` is quoted, and `query` is quoted and sorted. A body is covered through its checksum.
    """
    now = headers["x-amz-date"] = _timestamp(int(time.time()))
    headers["x-amz-content-sha256"] = UNSIGNED_PAYLOAD
    if credentials.token:
        headers["x-amz-security-token"] = credentials.token
    names = sorted(headers)
    fields = "".join([f"{name}:{' '.join(headers[name].split())}\n" for name in names])
    signed = ";".join(names)
    request = f"{method}\n{path}\n{query}\n{fields}\n{signed}\n{UNSIGNED_PAYLOAD}"
    scope = f"{now[:8]}/{region}/s3/aws4_request"
    digest = hashlib.sha256(request.encode(errors=ANY_BYTES)).hexdigest()
    mac = _keyed(credentials.secret_key, scope).copy()
    mac.update(f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{digest}".encode())
    headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={credentials.access_key}/{scope}, "
        f"SignedHeaders={signed}, Signature={mac.hexdigest()}"
    )


@functools.lru_cache(maxsize=1)
def _timestamp(seconds: int) -> str:
    return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(seconds))


@functools.lru_cache(maxsize=32)
def _keyed(secret: str, scope: str) -> hmac.HMAC:
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    return hmac.new(key, digestmod="sha256")
