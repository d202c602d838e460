"""Defaults for reading and creating single files."""

import contextlib
import errno
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from tffs import buffers, parallel
from tffs.defaults.declare import FullOps, default
from tffs.defaults.metadata import isdir
from tffs.errors import Code, from_errno, from_status
from tffs.ops import Reader, Span, Writer

_PAGE = 4096


@default("new_random_access_file")
def read_range(ops: FullOps, uri: str, start: int = 0, end: int | None = None) -> bytes:
    reader = ops.new_random_access_file(uri)
    try:
        return read_span(ops, uri, reader, (start, end))
    finally:
        reader.cleanup()


@default("new_random_access_file")
def read_ranges(ops: FullOps, uri: str, spans: Sequence[Span]) -> list[bytes]:
    reader = ops.new_random_access_file(uri)
    try:
        return parallel.collect(partial(read_span, ops, uri, reader), spans, ops.concurrency)
    finally:
        reader.cleanup()


def read_file(ops: FullOps, uri: str, start: int = 0, end: int | None = None) -> bytes:
    """`read_range`, with a request to spare for telling a directory from a missing file."""
    try:
        return ops.read_range(uri, start, end)
    except FileNotFoundError:
        if "flat_names" in ops.traits and isdir(ops, uri):
            raise from_errno(errno.EISDIR, uri) from None
        raise


def read_span(ops: FullOps, uri: str, reader: Reader, span: Span) -> bytes:
    """`content[start:end]` of an open file."""
    start, end = span
    size = reader.size()
    if start < 0 or (end is not None and end < 0):
        size = size_of(ops, uri, reader)
        if size <= _PAGE:  # Files in /proc claim to be empty, and those in /sys to fill a page.
            head = buffers.filled(buffers.FIRST_GUESS, partial(reader.read, 0))
            if len(head) < buffers.FIRST_GUESS:
                return head[start:end]
            if (size := size_of(ops, uri, reader)) <= _PAGE:
                raise from_status(Code.UNIMPLEMENTED, "its end is unknown", uri)
        start, end, _ = slice(start, end).indices(size)
    elif size is None and end is None:  # Most files are small, and need no request for a size.
        head = buffers.filled(buffers.FIRST_GUESS, partial(reader.read, start))
        if len(head) < buffers.FIRST_GUESS:
            return head
        with contextlib.suppress(OSError):  # It is only a hint.
            size = ops.get_file_size(uri)
    return buffers.gathered(reader.read, start, end, size)


def size_of(ops: FullOps, uri: str, reader: Reader) -> int:
    size = reader.size()
    return ops.get_file_size(uri) if size is None else size


@default("read_range")
def new_read_only_memory_region_from_file(ops: FullOps, uri: str) -> memoryview:
    data = read_file(ops, uri)
    if not data:
        raise empty_region(uri)
    return memoryview(data)


def empty_region(uri: str) -> OSError:
    return from_status(Code.INVALID_ARGUMENT, "an empty file cannot be mapped", uri)


@default("path_exists", "new_writable_file")
def new_exclusive_file(ops: FullOps, uri: str, **attributes: Any) -> Writer:
    """Checks, then creates: only a plugin's own op can keep out a rival between the two."""
    if ops.path_exists(uri):
        raise from_errno(errno.EEXIST, uri)
    return ops.new_writable_file(uri, **attributes)


@contextlib.contextmanager
def finishing(writer: Writer) -> Iterator[Writer]:
    """Close a writer if the block succeeds, discard it if not, and release it either way."""
    try:
        yield writer
        writer.close()
    except BaseException:
        with contextlib.suppress(OSError):
            writer.discard()
        raise
    finally:
        writer.cleanup()
