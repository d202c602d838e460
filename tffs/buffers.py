"""Building `bytes` in place, so that a large read is never copied."""

import contextlib
import io
import os
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

type Fill = Callable[[memoryview], int]
"""Writes to a buffer and returns the count, which is short only when there is no more."""

FIRST_GUESS = 64 * 1024
_WORTH_SKIPPING = 64 * 1024
_WORTH_ADVICE = 4 << 20
_MADV_HUGEPAGE, _MADV_POPULATE_WRITE = 14, 23
_TRUSTED = 64 << 20
_LARGEST_PIECE = 256 << 20


class Blank(io.BytesIO):
    """Bytes to be written through `getbuffer()`.

    BytesIO adopts a bytes object that nobody else holds, and gives that same object back.
    """

    def __init__(self, size: int = 0, *, clear: bool = True) -> None:
        """Unless `clear`, it holds old memory: that is not for a plugin, which may miscount."""
        super().__init__(
            bytes(size) if clear or size < _WORTH_SKIPPING else _allocator()(None, size)
        )
        self._size = size
        if size >= _WORTH_ADVICE:
            in_huge_pages(self.getbuffer())

    def first(self, count: int) -> bytes:
        if count < self._size:
            with contextlib.suppress(BufferError):  # Someone has kept a view, which costs a copy.
                self.truncate(count)
        return self.getvalue()[:count]

    # There is nothing to close, and trying would fail while a traceback holds a view. A method
    # written in Python would swallow a Ctrl-C that lands in it.
    __del__ = object.__init__


def in_huge_pages(view: memoryview) -> memoryview:
    """Faulting fresh memory in, 4 KiB at a time, would cost more than receiving the bytes."""
    _advise(view, _MADV_HUGEPAGE)
    return view


def mapped_in(view: memoryview) -> memoryview:
    """For memory that is about to be filled. A copy would fault it in while holding the GIL."""
    _advise(view, _MADV_POPULATE_WRITE)
    return view


def _advise(view: memoryview, advice: int) -> None:
    """A hint about a large buffer, which an older kernel may refuse."""
    if len(view) >= _WORTH_ADVICE and sys.platform == "linux":
        import ctypes

        start = ctypes.addressof(ctypes.c_char.from_buffer(view))
        skip = -start % os.sysconf("SC_PAGESIZE")
        _libc().madvise(ctypes.c_void_p(start + skip), ctypes.c_size_t(len(view) - skip), advice)


@cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None)


@cache
def _allocator() -> Callable[[None, int], bytes]:
    """`bytes(size)` would write to every byte, while it holds the GIL."""
    import ctypes

    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.c_ssize_t)
    return signature(("PyBytes_FromStringAndSize", ctypes.pythonapi))


def filled(size: int, fill: Fill, *, clear: bool = True) -> bytes:
    """The bytes that `fill` writes to a buffer of `size`."""
    blank = Blank(size, clear=clear)
    return blank.first(fill(blank.getbuffer()))


def gathered(
    fill: Callable[[int, memoryview], int], start: int, end: int | None, size: int | None
) -> bytes:
    """`content[start:end]`, from `fill(offset, buffer)`: one call, if `size` is right.

    `size` is only a hint, since files grow and those in /proc claim to be empty.
    """
    if size and size > start:
        step = size - start + 1
    else:
        step = _TRUSTED if size is None and end is not None else FIRST_GUESS
    pieces = []
    while (wanted := step if end is None else min(step, end - start)) > 0:
        pieces.append(filled(wanted, partial(fill, start)))
        if len(pieces[-1]) < wanted:
            break
        start, step = start + wanted, max(min(step * 8, _LARGEST_PIECE), FIRST_GUESS)
    return b"".join(pieces)
