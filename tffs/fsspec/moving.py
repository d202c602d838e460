"""mv."""

import errno
from functools import partial
from typing import Any

from tffs import parallel, transfer, uris
from tffs.defaults import moving
from tffs.defaults.places import is_same, refuse_overlap
from tffs.defaults.streaming import Job
from tffs.errors import naming
from tffs.fsspec.base import AnyPath
from tffs.fsspec.batch import Batch, with_parents
from tffs.fsspec.copying import Copying
from tffs.fsspec.expanding import Expansion
from tffs.fsspec.listing import is_real_directory
from tffs.fsspec.plans import Pair, Request
from tffs.ops import DIRECTORY, Stat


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
        pairs = [p for p in request.as_pairs() if not is_same(*map(self._place, p[:2]))]
        pairs = _with_entered_links(pairs)
        files = [pair for pair in pairs if not is_real_directory(pair.stat)]
        is_disk = "rename_tree" in self._table.own and "flat_names" not in self._table.traits
        if is_disk and len({pair.source for pair in files}) == len(files):  # None goes two ways.
            self._rename_each(batch, pairs, files)
        else:
            self._copy_and_delete(batch, pairs, files)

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

    def _rename_each(self, batch: Batch, pairs: list[Pair], files: list[Pair]) -> None:
        """Files then keep their times and modes, and stay open."""
        directories = [pair for pair in pairs if is_real_directory(pair.stat)]
        batch.make_directories([p.target for p in directories], [p.target for p in files])
        batch.each_file(self._renamed, files)
        self._delete(_left_behind(directories))

    def _copy_and_delete(self, batch: Batch, pairs: list[Pair], files: list[Pair]) -> None:
        """No source is deleted until every copy is whole."""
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


def _with_entered_links(pairs: list[Pair]) -> list[Pair]:
    """A link whose content is among the sources, as with `link/**`, stands for its directory."""
    parents = {uris.parent(pair.source) for pair in pairs}
    return [
        p._replace(stat=DIRECTORY) if p.stat and p.stat.is_dir and p.source in parents else p
        for p in pairs
    ]
