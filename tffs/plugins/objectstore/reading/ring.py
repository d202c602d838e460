"""Fetching a whole object for a copy.

Nothing has to be guessed or kept, so pieces start at once, and later ones reuse their memory.
"""

from collections import deque
from collections.abc import Generator

from tffs import parallel
from tffs.buffers import Blank
from tffs.plugins.objectstore.reading.blocks import Block
from tffs.plugins.objectstore.reading.download import Download
from tffs.plugins.objectstore.reading.runs import MAX_AHEAD, MAX_BLOCK
from tffs.plugins.objectstore.transport.link import Link


def chunks(download: Download, link: Link, head: Block, size: int) -> Generator[memoryview]:
    """The head, and then all the rest."""
    rest = size - head.end
    ring = Blank(min(rest, MAX_AHEAD), clear=False).getbuffer()
    travelling: deque[tuple[parallel.Task[int], memoryview]] = deque()
    asked = given = 0

    def ask_for_all_that_fits() -> None:
        nonlocal asked
        step = min(_step(link, rest), MAX_BLOCK)
        while asked < rest:
            piece = ring[asked % len(ring) :][: min(step, rest - asked)]
            if asked + len(piece) > given + len(ring):
                return
            travelling.append((parallel.Task(download.fetch, head.end + asked, piece), piece))
            asked += len(piece)

    try:
        if rest:
            ask_for_all_that_fits()
        yield head.view() or memoryview(download.read(0, head.end))
        while travelling:
            task, piece = travelling[0]
            task.result()
            yield piece
            travelling.popleft()
            given += len(piece)
            ask_for_all_that_fits()
    finally:
        parallel.cancel(task for task, _ in travelling)


def _step(link: Link, size: int) -> int:
    """Larger pieces cost less CPU, but there must be enough to keep this file's lanes busy."""
    return max(link.piece, MAX_AHEAD // link.fair_share) if size > MAX_AHEAD else link.step(size)
