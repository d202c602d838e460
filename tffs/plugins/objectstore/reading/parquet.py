"""Where the footer of a Parquet file says that its columns lie.

The footer is a Thrift struct in the compact encoding. pyarrow could read it, but may be absent.
"""

import contextlib
import io
from typing import Any, NamedTuple

from tffs import parallel
from tffs.plugins.objectstore import background
from tffs.plugins.objectstore.reading.blocks import TAIL, Block
from tffs.plugins.objectstore.reading.download import Download

MAX_FOOTER = 2 << 20
"""About 20,000 chunks. A longer footer would take too much time and memory to decode."""
_BYTES_PER_READ = 96 * 1024
"""Decoding this much takes about a round trip."""
_TRAILER = 8  # The footer's length, and the magic number.
_MAGIC = b"PAR1"

# Field numbers in parquet.thrift.
_ROW_GROUPS, _COLUMNS, _META_DATA = 4, 1, 3
_COMPRESSED_SIZE, _DATA_PAGE, _DICTIONARY_PAGE = 7, 9, 11

# Thrift's types.
_BOOLEANS, _INTEGERS, _BINARY, _LIST, _STRUCT = (1, 2), (4, 5, 6), 8, 9, 12
_FIXED_SIZES = {1: 1, 2: 1, 3: 1, 7: 8}


class Chunk(NamedTuple):
    """One column of one row group."""

    start: int
    end: int
    group: int
    column: int


class Footer:
    """Fetched here, since pyarrow reads it through one open file and the data through another."""

    def __init__(self, download: Download, head: Block, tail: Block | None, size: int) -> None:
        self._download, self._head, self._end = download, head, size - _TRAILER
        self._tail = tail
        self._late_tail: parallel.Task[bytes] | None = None
        self.is_spent = False
        """Whether `layout` has given its last word."""

    def layout(self, reads: int) -> list[list[Chunk]]:
        """Empty until the footer has come, and so many reads have paid for decoding it."""
        if (tail := self._last_bytes()) is None:
            return []
        length = footer_length(tail)
        is_usable = 0 < length <= min(self._end, MAX_FOOTER)
        self.is_spent = not is_usable or length <= reads * _BYTES_PER_READ
        if is_usable and self.is_spent:
            start, held = self._end - length, tail[-_TRAILER - length : -_TRAILER]
            with contextlib.suppress(Exception):  # A footer can be wrong in any way.
                return chunks(self._download.read(start, self._end - len(held)) + held, start)
        return []

    def _last_bytes(self) -> bytes | None:
        """None while it is not even known whether this is Parquet."""
        if self._tail:  # It was asked for with the head, so it is due.
            return bytes(self._tail.view() or b"")
        task = self._late_tail = self._late_tail or background.ahead(self._fetch_tail)
        if not task.done:
            return None
        return b"" if task.error else task.result()

    def _fetch_tail(self) -> bytes:
        head, size = self._head.view(), self._end + _TRAILER
        is_parquet = head is not None and bytes(head[:4]) == _MAGIC
        return self._download.read(size - TAIL, size) if is_parquet else b""


def footer_length(tail: bytes) -> int:
    """From the last bytes of a file. 0 unless it is Parquet, with a footer in the clear."""
    return int.from_bytes(tail[-_TRAILER:-4], "little") if tail.endswith(_MAGIC) else 0


def chunks(footer: bytes, limit: int) -> list[list[Chunk]]:
    """The chunks of each row group. It raises unless they lie in order, and before `limit`."""
    groups: list[list[Chunk]] = []
    end = 0
    for group in _struct(io.BytesIO(footer))[_ROW_GROUPS]:
        row: list[Chunk] = []
        for column in group[_COLUMNS]:
            facts = column[_META_DATA]
            if size := facts[_COMPRESSED_SIZE]:
                start = facts.get(_DICTIONARY_PAGE) or facts[_DATA_PAGE]
                if not end <= start < start + size <= limit:
                    raise ValueError("a column chunk is out of place")
                end = start + size
            row.append(Chunk(end - size, end, len(groups), len(row)))
        if groups and len(row) != len(groups[0]):
            raise ValueError("row groups differ in their columns")
        groups.append(row)
    return groups


def _struct(stream: io.BytesIO) -> dict[int, Any]:
    fields, number = {}, 0
    while head := stream.read(1)[0]:
        step, kind = divmod(head, 16)
        number = number + step if step else _value(stream, _INTEGERS[0])
        if kind not in _BOOLEANS:  # Those are in the head.
            fields[number] = _value(stream, kind)
    return fields


def _value(stream: io.BytesIO, kind: int) -> Any:
    """Integers, lists and structs. The rest is passed over."""
    if kind in _INTEGERS:
        folded = _unsigned(stream)
        return (folded >> 1) ^ -(folded & 1)
    if kind == _STRUCT:
        return _struct(stream)
    if kind == _LIST:
        count, kind = divmod(stream.read(1)[0], 16)
        return [_value(stream, kind) for _ in range(count if count < 15 else _unsigned(stream))]
    size = _unsigned(stream) if kind == _BINARY else _FIXED_SIZES[kind]
    if len(stream.read(size)) < size:
        raise ValueError("the footer ends early")
    return None


def _unsigned(stream: io.BytesIO) -> int:
    number = 0
    for shift in range(0, 64, 7):
        byte = stream.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            break
    return number
