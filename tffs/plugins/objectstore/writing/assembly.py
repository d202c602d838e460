"""Putting a large object together from parts that travel in the background."""

import logging
from collections import deque
from collections.abc import Callable
from functools import partial

from tffs import parallel
from tffs.ops import Stat
from tffs.plugins.objectstore.client import (
    Attributes,
    Client,
    Guard,
    Key,
    Limits,
    Part,
    Upload,
)
from tffs.plugins.objectstore.reading.download import Download
from tffs.plugins.objectstore.transport.http import Body
from tffs.plugins.objectstore.transport.link import MIB

PARTS_AT_ONCE = 32
BYTES_AT_ONCE = 160 * MIB
_REUSED_PART = 32 * MIB

_log = logging.getLogger("tffs")


def part_size(limits: Limits, offset: int) -> int:
    """A thousandth of what came before: 10,000 parts then hold 16 TB, with little in memory."""
    return min(max(offset // 1000, limits.min_part), limits.max_part)


class Assembly:
    def __init__(
        self, client: Client, key: Key, attributes: Attributes, base: tuple[Key, Stat] | None = None
    ) -> None:
        """`base` is a stored object with which the new one starts."""
        self._limits, self._key = client.limits, key
        self._parts: list[tuple[parallel.Task[Part], int]] = []
        self._travelling: deque[tuple[parallel.Task[Part], int]] = deque()
        start = partial(client.start_upload, key, attributes, will_reuse=base is not None)
        with parallel.shielded():  # An upload that we never hear of could not be removed.
            self._upload = parallel.Task(start)
        try:
            if base:
                self._reuse(base[0], base[1].version or "", base[1].size)
        except BaseException:
            self.release()
            raise

    def add(self, body: Body) -> None:
        self._start(lambda upload, number: upload.add(number, body), sum(map(len, body)))

    def wait(self) -> list[Part]:
        return [task.result() for task, _ in self._parts]

    def finish(self, guard: Guard) -> str:
        return self._upload.result().finish(self.wait(), guard)

    def ends_at(self, download: Download, end: int) -> bool:
        """Whether an object holds all that was added, right before `end`."""
        for task, size in reversed(self._parts):
            stored = [memoryview(download.read(end - size, end))]
            if size and self._upload.result().checksum(stored) != task.result().checksum:
                return False
            end -= size
        return True

    def release(self) -> None:
        """Remove what is left on the server. A failure here must not hide the write's outcome."""
        with parallel.shielded():
            parallel.cancel(task for task, _ in self._parts)
            self._upload.wait()
            try:
                if not self._upload.error:
                    self._upload.result().release()
            except OSError as error:
                _log.warning("parts of %r are left on the server: %s", str(self._key), error)

    def _reuse(self, source: Key, version: str, size: int) -> None:
        """The parts are equal, so that none is too small."""
        most = self._limits.max_reused_part
        count = -(-size // min(max(size // 1000, _REUSED_PART), most)) if most else 1
        for index in range(count):
            self._reuse_range(source, version, size * index // count, size * (index + 1) // count)

    def _reuse_range(self, source: Key, version: str, start: int, end: int) -> None:
        self._start(lambda upload, number: upload.reuse(number, source, version, start, end), 0)

    def _start(self, send: Callable[[Upload, int], Part], size: int) -> None:
        travelling = self._travelling
        while travelling and (
            travelling[0][0].done
            or len(travelling) >= PARTS_AT_ONCE
            or (len(travelling) > 1 and size + sum(held for _, held in travelling) > BYTES_AT_ONCE)
        ):
            travelling.popleft()[0].result()
        number = len(self._parts) + 1
        with parallel.shielded():  # The file may outlive the task that is writing to it.
            task = parallel.Task(lambda: send(self._upload.result(), number))
        self._parts.append((task, size))
        travelling.append((task, size))
