"""What is asked for when an object is opened, before its size is known."""

import contextlib

from tffs.ops import FILE, Reader
from tffs.plugins.objectstore.client import Client, Key
from tffs.plugins.objectstore.reading.blocks import TAIL, Block, Head, Tail, fetched_in_steps
from tffs.plugins.objectstore.reading.download import Download
from tffs.plugins.objectstore.reading.forecast import SMALL_FILE
from tffs.plugins.objectstore.reading.parquet import footer_length
from tffs.plugins.objectstore.reading.reader import ObjectReader, SmallObject
from tffs.plugins.objectstore.transport.link import MIB

FIRST_BLOCK = MIB
"""What opening a file fetches, in place of asking whether it exists."""
_PARQUET = (".parquet", ".parq", ".pq")
_READ_FROM_THE_END = (".orc", ".feather", ".zip", ".npz")


class Opener:
    """The last Parquet file only steers how the next is asked for. A wrong guess costs requests."""

    def __init__(self, client: Client) -> None:
        self._client, self._link = client, client.link
        self._last: Download | None = None
        self._parquet_tail = TAIL

    def open(self, key: Key) -> Reader:
        download, link = Download(self._client, key), self._link
        if not link.is_latency_bound:
            data = download.read(0, FIRST_BLOCK)
            if len(data) < FIRST_BLOCK:
                return SmallObject(data)
            return ObjectReader(download, link, Block(0, len(data), data))
        if key.name.endswith(_PARQUET):
            return self._open_parquet(download)
        has_footer = key.name.endswith(_READ_FROM_THE_END)
        tail = Tail(Download(self._client, key), TAIL) if has_footer else None
        return ObjectReader(download, link, Head(download, FIRST_BLOCK), tail)

    def _open_parquet(self, download: Download) -> ObjectReader:
        likely_size, self._last = self._size_if_reopened(download.key), download
        tail = Tail(Download(self._client, download.key), self._parquet_tail, self._note_footer)
        rest = self._start_rest(download, likely_size)
        with contextlib.ExitStack() as unless_taken:
            for block in rest:
                unless_taken.callback(block.drop)
            head = Head(download, FIRST_BLOCK)
            reader = ObjectReader(download, self._link, head, tail, is_parquet=True)
            if rest and reader.size() == likely_size:
                reader.take_rest(rest)
                unless_taken.pop_all()
        return reader

    def _size_if_reopened(self, key: Key) -> int:
        """pyarrow opens a file for its footer, and then once more for its data."""
        last = self._last
        return (last.stat or FILE).size if last and (last.key, last.ranges) == (key, 1) else 0

    def _start_rest(self, download: Download, size: int) -> list[Block]:
        """All after the head, of a file that the first read of a column would fetch whole."""
        if not FIRST_BLOCK < size <= min(self._link.round_trip, SMALL_FILE):
            return []
        return fetched_in_steps(download, FIRST_BLOCK, size, self._link.step(size - FIRST_BLOCK))

    def _note_footer(self, tail: bytes) -> None:
        """The files of a dataset have footers of much the same size."""
        likely = footer_length(tail) * 9 // 8
        self._parquet_tail = likely if TAIL < likely <= FIRST_BLOCK else TAIL
