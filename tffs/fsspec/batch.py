"""One call of copy, get, put or mv, carried out with the core's copies."""

import threading
from collections.abc import Callable
from functools import partial
from typing import cast

from fsspec.callbacks import DEFAULT_CALLBACK, Callback

from tffs import parallel, transfer, uris
from tffs.defaults import streaming
from tffs.defaults.aliases import refuse_aliases
from tffs.defaults.declare import FullOps
from tffs.defaults.metadata import is_absence, isdir
from tffs.defaults.places import Place
from tffs.defaults.streaming import Begun, Job
from tffs.errors import naming
from tffs.fsspec.base import Base, ensure_directory
from tffs.fsspec.listing import is_real_directory
from tffs.fsspec.plans import Pair
from tffs.ops import Progress, Writer

type NewWriter = Callable[[str, str], Writer]
"""Opens the target, given the URIs of source and target."""


class Batch:
    def __init__(
        self,
        source_fs: Base,
        target_fs: Base,
        callback: Callback | None = None,
        new_writer: NewWriter | None = None,
        is_serial: bool = False,
    ) -> None:
        self._source_fs, self._target_fs, self._new_writer = source_fs, target_fs, new_writer
        self._callback = None if callback is DEFAULT_CALLBACK else callback
        self._is_serial = is_serial
        self._lock = threading.Lock()  # Callbacks are not made for threads.
        self.ignores_missing = False

    def copy_file(self, pair: Pair) -> None:
        """Copy one file, and count its bytes. A directory is only made."""
        job = self._job(pair)
        if not self._was_file(job, partial(self._copy_counting_bytes, callback=self._callback)):
            self.make_directories([job.target.uri], [])

    def copy_whole(self, pair: Pair, recursive: bool) -> None:
        """Copy what may be a file or a tree. fsspec skips a tree unless `recursive`."""
        job = self._job(pair)
        if recursive and (_tells_kinds_apart(job.source.ops) or isdir(*job.source)):
            try:
                return self._copy_trees([job])
            except OSError as error:
                if not is_absence(error) or isdir(*job.source):
                    raise
        self._expect(1)
        self._was_file(job, self._copy_counting_files)

    def copy_pairs(self, pairs: list[Pair], recursive: bool) -> None:
        jobs = [self._job(pair) for pair in pairs if not is_real_directory(pair.stat)]
        refuse_aliases({job.target: job.source for job in jobs})
        directories = [self._job(pair).target.uri for pair in pairs if is_real_directory(pair.stat)]
        self.make_directories(directories, [job.target.uri for job in jobs])
        trees: list[Job] = []  # They were not known to be directories.

        def copy(job: Job) -> None:
            try:
                if not self._was_file(job, self._copy_counting_files):
                    trees.append(job)
            except FileNotFoundError:
                if not self.ignores_missing or self._source_fs.exists(job.source.uri):
                    raise

        self._copy_all(jobs, copy)
        if trees and recursive:
            self._copy_trees(trees)
        elif trees:
            self.make_directories([job.target.uri for job in trees], [])

    def make_directories(self, directories: list[str], files: list[str]) -> None:
        """Where parents are implicit, only a directory that stays empty needs making."""
        ops = self._target_fs._table
        if self._target_fs._needs_parents:
            directories = list({*directories, *map(uris.parent, files)})
            files = []
        leaves = set(directories) - set(map(uris.parent, directories + files))
        parallel.each(ensure_directory, [Place(ops, uri) for uri in leaves], ops.concurrency)

    def each_file(self, act: Callable[[Pair], object], files: list[Pair]) -> None:
        """For work that copies no bytes."""
        self._expect(len(files))
        for pair in files:
            act(pair)
            if self._callback:
                self._callback.relative_update(1)

    def _job(self, pair: Pair) -> Job:
        source, target = self._source_fs._place(pair.source), self._target_fs._place(pair.target)
        return Job(source, target, pair.stat and pair.stat.size)

    def _was_file(self, job: Job, copy: Callable[[Job], None]) -> bool:
        if job.size is None and not _tells_kinds_apart(job.source.ops) and isdir(*job.source):
            return False
        try:
            copy(job)
        except OSError as error:
            if is_absence(error) and isdir(*job.source):
                return False
            raise
        return True

    def _copy_trees(self, trees: list[Job]) -> None:
        begun = parallel.collect(self._begin_tree, trees, self._source_fs._table.concurrency)
        self._copy_all([job for tree in begun for job in tree.files], self._copy_counting_files)

    def _begin_tree(self, job: Job) -> Begun:
        is_watched = bool(self._callback or self._new_writer)
        with naming(job.source.uri):
            return transfer.begin_tree_copy(job.source, job.target, is_watched)

    def _copy_all(self, jobs: list[Job], copy: Callable[[Job], None]) -> None:
        self._expect(len(jobs))
        if self._is_serial:
            parallel.each(copy, jobs, 1)
        else:
            streaming.copy_many(jobs, copy=lambda job, _: copy(job))

    def _expect(self, files: int) -> None:
        if self._callback:
            self._callback.set_size(files)

    def _copy_counting_files(self, job: Job) -> None:
        if not self._callback:
            return self._copy(job, None)
        source = self._source_fs._strip_protocol(job.source.uri)
        with self._lock:
            branch = self._callback.branched(
                source, self._target_fs._strip_protocol(job.target.uri)
            )
        with branch:
            self._copy_counting_bytes(job, None if branch is DEFAULT_CALLBACK else branch)
        with self._lock:
            self._callback.relative_update(1)

    def _copy_counting_bytes(self, job: Job, callback: Callback | None) -> None:
        if not callback:
            return self._copy(job, None)
        if job.size is None:
            with naming(job.source.uri):
                job = job._replace(size=job.source.ops.get_file_size(job.source.uri))

        def count(size: int) -> None:
            with self._lock:
                callback.relative_update(size)

        with self._lock:
            callback.set_size(job.size)
        self._copy(job, count)

    def _copy(self, job: Job, progress: Progress | None) -> None:
        if self._new_writer:
            ops = _WrittenBy(job.target.ops, partial(self._new_writer, job.source.uri))
            job = job._replace(target=Place(cast(FullOps, ops), job.target.uri))
            streaming.copy_one(job, progress)
        else:
            with_parents(self._target_fs, job, lambda: streaming.copy_one(job, progress))


def _tells_kinds_apart(ops: FullOps) -> bool:
    """Whether to try first and ask later. A native plugin may read a directory as an empty file."""
    return "scan" in ops.own or "stat" not in ops.own


class _WrittenBy:
    """The target's table, with another way to open the writer of a streamed copy."""

    def __init__(self, ops: FullOps, new_writer: Callable[[str], Writer]) -> None:
        self._ops, self.new_atomic_file = ops, new_writer

    def __getattr__(self, name: str) -> object:
        return getattr(self._ops, name)


def with_parents(target_fs: Base, job: Job, act: Callable[[], None]) -> None:
    """Copy or move, and if that fails for want of the target's parents, make them and retry."""
    try:
        return act()
    except FileNotFoundError:
        if not (target_fs.auto_mkdir and target_fs._needs_parents):
            raise
        parent = Place(job.target.ops, uris.parent(job.target.uri))
        if isdir(*parent) or not job.source.ops.path_exists(job.source.uri):
            raise
    ensure_directory(parent)
    act()
