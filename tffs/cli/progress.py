"""A progress bar on a terminal, and nothing anywhere else."""

import contextlib
import shutil
import sys
import threading
from collections.abc import Iterable, Iterator

from tffs import parallel
from tffs.defaults.places import Place
from tffs.ops import DIRECTORY, Progress, Stat


def file_sizes(place: Place, top: Stat = DIRECTORY) -> Iterator[int]:
    """The size of a file, or of each file below a directory."""
    if top.is_dir:
        below = place.ops.scan(place.uri, recursive=True)
        yield from (stat.size for _, stat in below if not stat.is_dir)
    else:
        yield top.size


@contextlib.contextmanager
def progress_bar(sizes: Iterable[int], label: str = "") -> Iterator[Progress | None]:
    """`sizes` is added up while the copy runs, and only if there is a bar to show."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm  # Slow to import.

    lock = threading.RLock()
    tqdm.set_lock(lock)
    columns, rows = shutil.get_terminal_size()
    bar = tqdm(
        desc=label,
        unit="B",
        unit_scale=True,
        unit_divisor=1024,
        miniters=1,
        ncols=columns - 1,
        nrows=rows,
        leave=False,
    )

    def measure() -> None:
        total = 0
        for size in sizes:
            parallel.check_cancelled()
            total += size
        bar.total = total
        bar.refresh()

    def advance(count: int) -> None:
        with lock:
            bar.update(count)

    with bar:
        measuring = parallel.Task(measure)
        try:
            yield advance
        finally:
            parallel.cancel([measuring])
        # Only work that moved bytes, and finished, leaves its last line on the screen.
        bar.total, bar.leave = bar.n, bar.n > 0
