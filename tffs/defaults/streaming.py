"""Copying files and trees by reading and writing, within one filesystem or between two."""

import contextlib
import errno
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple

from tffs import buffers, parallel, uris
from tffs.defaults.aliases import may_hold_aliases, refuse_aliases
from tffs.defaults.declare import takes
from tffs.defaults.files import finishing
from tffs.defaults.namesakes import one_for_each_name
from tffs.defaults.places import Place, below, refuse_overlap
from tffs.errors import Code, from_errno, from_status, naming
from tffs.ops import Progress, Reader, Stat, StreamingReader

CHUNK = 4 << 20
_SMALL = 64 * 1024
_MAX_NESTED_LINKS = 16


class Job(NamedTuple):
    source: Place
    target: Place
    size: int | None = None


class Begun(NamedTuple):
    """What is left of a tree's copy or move. The files of many trees can share one `copy_many`."""

    files: Sequence[Job] = ()
    finish: Callable[[], None] = lambda: None

    def complete(self, progress: Progress | None = None) -> None:
        copy_many(self.files, progress)
        self.finish()


class _Budget:
    """Bounds the bytes that streams hold at once: four large files, or many small ones."""

    TOTAL = 128 << 20
    PER_FILE = 32 << 20

    def __init__(self) -> None:
        self._left = self.TOTAL
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def holding(self, size: int | None) -> Iterator[None]:
        share = self.PER_FILE if size is None else min(size, self.PER_FILE)
        with self._changed:
            while share > self._left:
                self._changed.wait(1)
                parallel.check_cancelled()
            self._left -= share
        try:
            yield
        finally:
            with self._changed:
                self._left += share
                self._changed.notify_all()


# Set around a job of unknown size, whose stream takes its share once it has opened the file.
_budget_to_charge: ContextVar[_Budget | None] = ContextVar("budget", default=None)


def stream_file(source: Place, target: Place, progress: Progress | None = None) -> None:
    with contextlib.ExitStack() as stack:
        reader = source.ops.new_random_access_file(source.uri)
        stack.callback(reader.cleanup)
        size = reader.size()
        if budget := _budget_to_charge.get():
            stack.enter_context(budget.holding(size))
            stack.callback(_budget_to_charge.reset, _budget_to_charge.set(None))
        chunks = (
            reader.chunks() if isinstance(reader, StreamingReader) else _read_in_turn(reader, size)
        )
        stack.callback(chunks.close)
        chunk = next(chunks, None)  # A bad source then fails before the target is touched.
        stack.enter_context(naming(target.uri))
        writer = stack.enter_context(finishing(target.ops.new_atomic_file(target.uri)))
        while chunk is not None:
            parallel.check_cancelled()
            writer.append(chunk)
            if progress:
                progress(len(chunk))
            with naming(source.uri):
                chunk = next(chunks, None)


def _read_in_turn(reader: Reader, size: int | None) -> Generator[memoryview]:
    buffer = memoryview(bytearray(min(size + 1, CHUNK) if size else buffers.FIRST_GUESS))
    offset = 0
    while (count := reader.read(offset, buffer)) == len(buffer):
        yield buffer
        offset += count
        if len(buffer) < CHUNK:
            buffer = memoryview(bytearray(CHUNK))
    yield buffer[:count]


def copy_one(job: Job, progress: Progress | None = None) -> None:
    """Copy a file by the best road: the plugin's own op where both ends are in one filesystem."""
    source, target, size = job
    with naming(source.uri):
        refuse_overlap(source, target)
        if _is_streamed(job):
            return stream_file(source, target, progress)
        copy: Callable[..., None] = source.ops.copy_file
        if takes(copy, "progress"):
            return copy(source.uri, target.uri, progress=progress)
        copy(source.uri, target.uri)
        if progress:
            progress(source.ops.get_file_size(source.uri) if size is None else size)


def _is_streamed(job: Job) -> bool:
    return job.source.ops is not job.target.ops or "copy_file" not in job.source.ops.own


def copy_many(
    jobs: Iterable[Job],
    progress: Progress | None = None,
    *,
    copy: Callable[[Job, Progress | None], object] = copy_one,
) -> None:
    """Call `copy` on the jobs side by side, in bounded memory."""
    jobs, budget = list(jobs), _Budget()

    def run(job: Job) -> None:
        token = _budget_to_charge.set(budget if job.size is None else None)
        try:
            with budget.holding((job.size or 0) if _is_streamed(job) else 0):
                copy(job, progress)
        finally:
            _budget_to_charge.reset(token)

    tables = {place.ops for job in jobs for place in job[:2]}
    limit = min(max((ops.concurrency for ops in tables), default=1), len(jobs))
    total = sum(CHUNK if job.size is None else job.size for job in jobs)
    may_share_core = total < len(jobs) * _SMALL and all(ops.may_share_core for ops in tables)
    parallel.each(run, jobs, limit, may_share_core=may_share_core)


def list_tree(source: Place, target: Place) -> dict[str, Stat]:
    """What a copy takes from below a directory."""
    return one_for_each_name(entries_below(source), partial(uris.join, source.uri), target.ops)


def entries_below(
    place: Place, base: str = "", links_left: int = _MAX_NESTED_LINKS
) -> Iterator[tuple[str, Stat]]:
    """Parents first. Links are followed: a copy holds their content."""
    for name, stat in place.ops.scan(place.uri, recursive=True):
        yield base + name, stat
        if stat.is_dir and stat.is_link:
            link = Place(place.ops, uris.join(place.uri, name))
            if not links_left:
                raise from_errno(errno.ELOOP, link.uri)
            yield from entries_below(link, f"{base}{name}/", links_left - 1)


def prepare_tree(source: Place, target: Place, tree: dict[str, Stat]) -> list[Job]:
    """Make the directories that a copy of `tree` needs, and return its files as jobs."""
    paths = {name: below(target, name).uri for name in tree}
    for name in (name for name, stat in tree.items() if stat.is_special):
        cause = "a pipe, socket or device cannot be copied with its directory"
        raise from_status(Code.INVALID_ARGUMENT, cause, uris.join(source.uri, name))
    jobs = [
        Job(
            Place(source.ops, uris.join(source.uri, name)),
            Place(target.ops, paths[name]),
            stat.size,
        )
        for name, stat in tree.items()
        if not stat.is_dir
    ]
    if may_hold_aliases(target):
        refuse_aliases({job.target: job.source for job in jobs})
    directories = [target.uri, *(paths[name] for name, stat in tree.items() if stat.is_dir)]
    # Deeper directories, and files where parents are implicit, bring their parents along.
    implicit = "implicit_parents" in target.ops.traits
    implied = set(map(uris.parent, paths.values() if implicit else directories[1:]))
    if implicit and uris.is_root(target.uri):  # A copy never makes a bucket.
        implied.add(target.uri)
    leaves = [directory for directory in directories if directory not in implied]
    parallel.each(target.ops.recursively_create_dir, leaves, target.ops.concurrency)
    return jobs


def begin_tree_copy(source: Place, target: Place) -> Begun:
    refuse_overlap(source, target)
    return Begun(prepare_tree(source, target, list_tree(source, target)))
