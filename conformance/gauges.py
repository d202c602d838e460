"""What the system can tell about this process and its files. None means that it cannot."""

import contextlib
import ctypes
import gc
import mmap
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

_libc = ctypes.CDLL(None)
_SYS_CACHESTAT = 451  # Linux 6.5, and the same number on every architecture.
_M_PERTURB = -6


def dirty_pages(path: Path) -> int | None:
    """How many pages of a file have yet to reach the disk."""
    if sys.platform != "linux":
        return None
    whole_file, counts = (ctypes.c_uint64 * 2)(), (ctypes.c_uint64 * 5)()
    with path.open("rb") as file:
        failed = _libc.syscall(_SYS_CACHESTAT, file.fileno(), whole_file, counts, 0)
    _cached, dirty, being_written, *_ = counts
    return None if failed else int(dirty + being_written)


def shows_dirty_pages(folder: Path) -> bool:
    """Whether `dirty_pages` tells a synced file from an unsynced one on this folder's disk."""
    # tempfile would take a ".." after a link by its letters.
    with tempfile.NamedTemporaryFile(dir=folder.resolve(), buffering=0) as control:
        control.write(b"x")
        before = dirty_pages(Path(control.name))
        os.fsync(control.fileno())
        return bool(before) and dirty_pages(Path(control.name)) == 0


def descriptors_of(path: Path) -> list[int]:
    """Those by which this process holds a file open."""
    wanted, found = path.stat(), []
    for number in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):  # That of the listing itself is closed by now.
            found += [number] if os.path.samestat(os.fstat(number), wanted) else []
    return found


@contextlib.contextmanager
def poisoned_heap() -> Iterator[None]:
    """Have glibc fill new and freed memory with garbage, so that relying on either shows."""
    mallopt = getattr(_libc, "mallopt", lambda *_: 0)
    mallopt(_M_PERTURB, 0x5B)
    try:
        yield
    finally:
        mallopt(_M_PERTURB, 0)


class _HeapInfo(ctypes.Structure):
    _fields_ = (("sizes", ctypes.c_size_t * 10),)


def _heap_bytes() -> int | None:
    if not hasattr(_libc, "mallinfo2"):
        return None
    _libc.mallinfo2.restype = _HeapInfo
    sizes = _libc.mallinfo2().sizes
    return int(sizes[4] + sizes[7])  # hblkhd and uordblks: in use, mapped and not.


def _mapped_pages() -> int | None:
    statm = Path("/proc/self/statm")
    return int(statm.read_text().split()[0]) if statm.exists() else None


class Gauge(NamedTuple):
    unit: str
    read: Callable[[], int | None]
    least_leak: float
    """The smallest growth that one leaking call can cause, less a margin for noise."""


GAUGES = (
    Gauge("open descriptors", lambda: len(os.listdir("/dev/fd")), 0.5),
    Gauge("bytes of heap", _heap_bytes, 16),
    Gauge(f"mapped pages of {mmap.PAGESIZE} bytes", _mapped_pages, 0.5),
    Gauge("Python objects", sys.getallocatedblocks, 0.9),
)


def readings() -> dict[Gauge, int]:
    # The interpreter's own caches would hide a small leak, or look like one.
    sys._clear_internal_caches()
    gc.collect()
    return {gauge: gauge.read() or 0 for gauge in GAUGES}
