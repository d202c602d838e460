"""mv."""

import errno
from functools import partial
from operator import attrgetter
from typing import Any

from tffs import parallel, transfer, uris
from tffs.defaults import moving
from tffs.defaults.places import refuse_overlap
from tffs.defaults.streaming import Job
from tffs.errors import naming
from tffs.fsspec.base import AnyPath
from tffs.fsspec.batch import Batch, with_parents
from tffs.fsspec.copying import Copying
from tffs.fsspec.expanding import Expansion
from tffs.fsspec.listing import is_real_directory
from tffs.fsspec.plans import Pair, Request, may_clash
from tffs.ops import Stat


class Moving(Copying):
    def mv(
        self,
        path1: AnyPath,
        path2: AnyPath,
        recursive: bool = False,
        maxdepth: int | None = None,
        **kwargs: Any,
    ) -> None:
        """A directory that is named outright moves whole, with or without `recursive`."""
        batch = self._copier(kwargs)
        if self._strip_protocol(path1) == self._strip_protocol(path2):
            return
        request = Request(self, path1, self, path2, recursive, maxdepth, is_move=True)
        if pair := request.as_one_pair():
            if self._renamed(pair):
                return
            request = Request(self, pair.source + "/", self, pair.target, True, is_move=True)
        pairs = [pair for pair in request.as_pairs() if pair.source != pair.target]
        is_disk = "rename_tree" in self._table.own and "flat_names" not in self._table.traits
        if is_disk and len({pair.source for pair in pairs}) == len(pairs):  # None goes two ways.
            self._rename_each(batch, pairs, are_trees_whole=maxdepth is None)
        else:
            self._copy_and_delete(batch, pairs)

    def _renamed(self, pair: Pair) -> bool:
        """False if a directory has to be merged into one that holds something."""
        source, target = self._place(pair.source), self._place(pair.target)
        try:
            with naming(source.uri):
                with_parents(self, Job(source, target), lambda: transfer.move(source, target))
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            refuse_overlap(source, target)
            return False
        return True

    def _rename_each(self, batch: Batch, pairs: list[Pair], are_trees_whole: bool) -> None:
        """On a disk, which then keeps times, modes, links and open files."""
        sources = {pair.source for pair in pairs}
        tops = [pair for pair in pairs if uris.parent(pair.source) not in sources]
        directories = [pair for pair in pairs if is_real_directory(pair.stat)]
        if are_trees_whole and _keep_their_shape(pairs) and not may_clash(tops):
            batch.make_directories([], [pair.target for pair in tops])
        else:
            pairs = [pair for pair in pairs if not is_real_directory(pair.stat)]
            batch.make_directories([p.target for p in directories], [p.target for p in pairs])
        gone: set[str] = set()
        for pair in batch.counted(sorted(pairs, key=attrgetter("source"))):
            if uris.parent(pair.source) in gone or self._renamed(pair):
                gone.add(pair.source)
        self._delete(_left_behind(directories))

    def _copy_and_delete(self, batch: Batch, pairs: list[Pair]) -> None:
        """No source is deleted until every copy is whole."""
        files = [pair for pair in pairs if not is_real_directory(pair.stat)]
        stats = parallel.collect(self._comparable_stat, files, self._table.concurrency)
        before = {self._uri(pair.source): stat for pair, stat in zip(files, stats, strict=True)}
        batch.copy_pairs(pairs, recursive=True)
        self._delete(_left_behind(pairs), partial(moving.delete_copied, self._table, before))

    def _comparable_stat(self, pair: Pair) -> Stat:
        """A listing may round times in its own way, but a version is the same in any reply."""
        return pair.stat if pair.stat and pair.stat.version else self._stat(pair.source)


def _left_behind(pairs: list[Pair]) -> Expansion:
    targets = {pair.target for pair in pairs}
    return [(source, stat) for source, _, stat in pairs if source not in targets]


def _keep_their_shape(pairs: list[Pair]) -> bool:
    """Whether all in a directory stays in it. fsspec flattens the trees in a list."""
    target_of = {pair.source: pair.target for pair in pairs}
    return all(
        pair.target == uris.join(folder, uris.name(pair.source))
        for pair in pairs
        if (folder := target_of.get(uris.parent(pair.source)))
    )
