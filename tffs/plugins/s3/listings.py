"""A page of S3's listing, read in two steps so that the next page can be asked for between them."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import Any
from urllib.parse import unquote_plus
from xml.etree.ElementTree import Element

from tffs.ops import Stat
from tffs.plugins.objectstore.client import Page
from tffs.plugins.s3 import replies

_LISTED = ("Size", "LastModified", "ETag", "StorageClass")
_LONG = 16 * 1024
_START, _END = b"<Contents>", b"</Contents>"

type Failure = Callable[[str], OSError]


def outline(body: bytes) -> Element:
    """The reply, but for objects whose parsing would keep the next page waiting."""
    first, last = body.find(_START), body.rfind(_END) + len(_END)
    if 0 < first < last - _LONG and b"<IsTruncated>true" in (rest := body[:first] + body[last:]):
        return replies.parse(rest)
    return replies.parse(body)


def page(outline: Element, body: bytes, token: str | None, failure: Failure) -> Page:
    is_whole = outline.find("Contents") is not None or _START not in body
    return _page(outline, token) if is_whole else _LazyPage(body, token, failure)


class _LazyPage(Page):
    """All but the token is parsed when it is first used."""

    def __init__(self, body: bytes, token: str | None, failure: Failure) -> None:
        self._body, self.token, self._failure = body, token, failure

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parsed, name)

    @cached_property
    def _parsed(self) -> Page:
        if (root := replies.parse(self._body)).tag == "Error":
            raise self._failure("the listing is not valid XML")
        return _page(root, self.token)


def _page(root: Element, token: str | None) -> Page:
    """It keeps only texts: thousands of elements would keep the garbage collector busy."""

    def column(items: list[Element], field: str, default: str | None = "") -> list[Any]:
        return [item.findtext(field, default) for item in items]

    objects = root.findall("Contents")
    names, prefixes = column(objects, "Key"), column(root.findall("CommonPrefixes"), "Prefix")
    if root.findtext("EncodingType") == "url":
        names, prefixes = _unquoted(names), _unquoted(prefixes)
    facts = (column(objects, field, None) for field in _LISTED)
    return Page(names, map(_listed_stat, *facts, strict=True), prefixes, token)


def _unquoted(names: list[str]) -> list[str]:
    return [unquote_plus(name) if "%" in name or "+" in name else name for name in names]


def _listed_stat(size: str, time: str, etag: str | None, storage_class: str | None) -> Stat:
    modified = datetime.fromisoformat(time)
    extra = {"ETag": etag, "LastModified": modified, "StorageClass": storage_class}
    # HEAD tells only whole seconds, and an object must look the same either way.
    return Stat(int(size), int(modified.timestamp()) * 10**9, False, False, etag, extra)
