"""One request to the JSON API, with its reply checked."""

import base64
import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import quote

import google_crc32c

from tffs.errors import Code
from tffs.ops import Stat
from tffs.plugins.gcs.account import Account
from tffs.plugins.objectstore.client import ABSENT, Guard, Key
from tffs.plugins.objectstore.retry import (
    code_of_status,
    effect_of_status,
    failure,
    network_failure,
)
from tffs.plugins.objectstore.transport.http import Body, NetworkError, Response, Stream
from tffs.plugins.objectstore.transport.pool import Pool

type Query = Mapping[str, object]


class Wire:
    def __init__(self, account: Account) -> None:
        self.account, self.pool = account, Pool(account.settings)

    def send(
        self,
        method: str,
        key: Key,
        path: str,
        query: Query | None = None,
        headers: Mapping[str, str] | None = None,
        body: Body | None = None,
        stream: Stream | None = None,
        patience: float = 1,
    ) -> Response:
        """Make one attempt. `key` names the request in errors."""
        url = self.account.endpoint + self.target(path, query)
        refused = None
        for _ in range(2):  # A token can be revoked before it expires.
            identity = self.account.headers(key, refused)
            fields, refused = {**identity, **(headers or {})}, identity.get("authorization")
            try:
                response = self.pool.send(method, url, fields, body, stream, patience)
            except NetworkError as error:
                raise network_failure(error, key, url) from None
            if response.status != 401 or not self.account.can_refresh:
                break
        if response.status >= 300:
            raise self.error(response, key)
        return response

    def ask(
        self,
        method: str,
        key: Key,
        path: str,
        query: Query,
        resource: object = None,
        needs: str = "",
    ) -> Any:
        """Exchange JSON. A good reply has the field `needs`."""
        body = None if resource is None else [memoryview(json.dumps(resource).encode())]
        headers = {"content-type": "application/json"} if body else None
        patience = 15 if body else 1  # Those with a body copy or compose.
        return self.read(
            self.send(method, key, path, query, headers, body, None, patience), key, needs
        )

    def read(self, response: Response, key: Key, needs: str = "") -> Any:
        reply = _json(response.body)
        if reply is None or "error" in reply or (needs and needs not in reply):
            raise self.error(response, key)
        return reply

    def target(self, path: str, query: Query | None) -> str:
        pairs = {**(query or {}), "userProject": self.account.billed}.items()
        text = "&".join([f"{n}={quote(str(v), safe='')}" for n, v in pairs if v is not None])
        return f"{path}?{text}" if text else path

    def error(self, response: Response, key: Key) -> OSError:
        details = (_json(response.body) or {}).get("error")
        text = response.body[:300].decode(errors="replace").strip()
        message = str(details.get("message", "")) if isinstance(details, dict) else text
        if response.status == 404 and "bucket" not in message and "object" not in message:
            message += ": no such object or bucket"
        is_corrupt = response.status == 400 and "match calculated" in message
        code = Code.DATA_LOSS if is_corrupt else code_of_status(response.status)
        cause, effect = f"HTTP {response.status} {message}", effect_of_status(response.status)
        return failure(code, cause, key, self.account.endpoint, effect)


def _json(body: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(body)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def object_path(key: Key) -> str:
    return f"/b/{key.bucket}/o/{quote(key.name, safe='')}"


def condition(guard: Guard) -> dict[str, object]:
    return {"ifGenerationMatch": 0 if guard == ABSENT else guard}


def stat(resource: dict[str, Any]) -> Stat:
    mtime_ns = round(datetime.fromisoformat(resource["updated"]).timestamp() * 10**6) * 1000
    size, generation = int(resource.get("size", 0)), str(resource["generation"])
    return Stat(size, mtime_ns, False, False, generation, resource)


def crc32c(body: Body) -> str:
    crc, step = 0, 256 * 1024  # The library takes only bytes, so these are copied while in cache.
    for chunk in body:
        for start in range(0, len(chunk), step):
            crc = google_crc32c.extend(crc, bytes(chunk[start : start + step]))
    return base64.b64encode(crc.to_bytes(4)).decode()
