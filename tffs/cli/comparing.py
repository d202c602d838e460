"""Which files differ between two trees. Sizes and times alone cannot tell."""

import itertools
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass

from tffs import parallel
from tffs.cli import checksums
from tffs.cli.checksums import CHUNK, Checksum
from tffs.cli.progress import progress_bar
from tffs.defaults.places import Place, below
from tffs.errors import naming
from tffs.ops import Progress, Stat

type Tree = dict[str, Stat]
"""Names relative to a directory, parents first."""

LARGE_AT_ONCE = 4
"""Readers of large files hold read-ahead, so few may be open."""


def differing(source: Place, wanted: Tree, target: Place, held: Tree, trust_times: bool) -> Tree:
    """The entries of `wanted` that the target lacks, or holds with other content."""
    same = {name for name, stat in held.items() if stat.is_dir or stat.size == wanted[name].size}
    doubtful = [name for name in same if not held[name].is_dir and held[name].size]
    if trust_times:
        doubtful = [n for n in doubtful if not 0 < wanted[n].mtime_ns < held[n].mtime_ns]
    limit = max(source.ops.concurrency, target.ops.concurrency)
    with progress_bar((held[name].size for name in doubtful), "compared") as progress:

        def compare(name: str) -> None:
            pair = _Pair(below(source, name), below(target, name), held[name].size, progress)
            if not pair.is_same(checksums.listed(wanted[name]), checksums.listed(held[name])):
                same.remove(name)
            pair.reach(pair.size)

        parallel.each(compare, (n for n in doubtful if held[n].size <= 2 * CHUNK), limit)
        large = (name for name in doubtful if held[name].size > 2 * CHUNK)
        parallel.each(compare, large, min(limit, LARGE_AT_ONCE))
    return {name: stat for name, stat in wanted.items() if name not in same}


@dataclass
class _Pair:
    """Two files of one size."""

    left: Place
    right: Place
    size: int
    progress: Progress | None
    _reached: int = 0

    def is_same(self, left: Checksum | None, right: Checksum | None) -> bool:
        """A file whose listing gave a checksum is not read, if that settles it."""
        if left and right and left.kind == right.kind:
            if left.value == right.value:
                return True
        elif known := left or right:
            with closing(self._read(self.right if left else self.left)) as content:
                if known.compute(content) == known.value:
                    return True
        with closing(self._read(self.left)) as ours, closing(self._read(self.right)) as theirs:
            return all(a == b for a, b in itertools.zip_longest(ours, theirs))

    def reach(self, offset: int) -> None:
        """Report each offset once, however often it is read."""
        if self.progress and offset > self._reached:
            self.progress(offset - self._reached)
            self._reached = offset

    def _read(self, place: Place) -> Generator[bytes]:
        buffer = memoryview(bytearray(min(self.size + 1, CHUNK)))
        with naming(place.uri), ExitStack() as stack:
            reader = place.ops.new_random_access_file(place.uri)
            stack.callback(reader.cleanup)
            for offset in itertools.count(0, len(buffer)):
                parallel.check_cancelled()
                self.reach(offset)
                if count := reader.read(offset, buffer):
                    yield bytes(buffer[:count])
                if count < len(buffer):
                    return
