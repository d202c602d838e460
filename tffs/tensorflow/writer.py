"""A writer that keeps its data as a file on disk does: at flush, and when it is dropped."""

import contextlib
import errno
import logging
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextvars import ContextVar

from tffs.defaults.files import finishing
from tffs.defaults.listing import stat_if_present
from tffs.defaults.places import Place
from tffs.defaults.streaming import CHUNK
from tffs.errors import Code, code_of, from_errno
from tffs.ops import Writer

log = logging.getLogger("tffs.tensorflow")

must_be_closed = ContextVar("must_be_closed", default=False)
"""Whether a writer that is opened now, and then dropped, is unfinished."""

open_writers: set[PublishingWriter] = set()
os.register_at_fork(after_in_child=open_writers.clear)  # They are the parent's to finish.


class PublishingWriter(Writer):
    def __init__(self, place: Place, writer: Writer) -> None:
        self._place, self._writer = place, writer
        # On a disk, the GIL makes it safe for threads to share a GFile. Here it is let go.
        self._lock = threading.RLock()
        self._is_synced, self._must_be_closed = False, must_be_closed.get()
        open_writers.add(self)

    def append(self, data: memoryview) -> None:
        with self._lock:
            self._require_open()
            self._is_synced = False
            self._writer.append(data)

    def tell(self) -> int:
        return self._writer.tell()

    def sync(self) -> None:
        with self._lock:
            self._require_open()
            if self._is_synced:  # A summary writer calls flush and then sync.
                return
            try:
                self._writer.sync()
            except OSError as error:
                if code_of(error) is not Code.UNIMPLEMENTED:
                    raise
                self._publish_without_sync()
            self._is_synced = True

    flush = sync

    def close(self) -> None:
        # An error from the `__exit__` of a GFile would replace the Ctrl-C that caused it.
        is_interrupted = isinstance(sys.exception(), KeyboardInterrupt | SystemExit)
        with self._logging_failure() if is_interrupted else contextlib.nullcontext(), self._lock:
            if self in open_writers:
                open_writers.remove(self)
                self._writer.close()

    def finish(self) -> None:
        """Close, where there is no caller to raise to."""
        with self._logging_failure(), self._lock:
            if self._must_be_closed:
                self.discard()
            self.close()

    def discard(self) -> None:
        with self._lock:
            if self in open_writers:
                open_writers.remove(self)
                self._writer.discard()

    def cleanup(self) -> None:
        try:
            self.finish()
        finally:
            self._writer.cleanup()

    def _publish_without_sync(self) -> None:
        """On some filesystems a flush is enough. The others show a file only once it is closed."""
        self._writer.flush()
        if "publish_on_close" not in self._place.ops.traits:
            stat = stat_if_present(*self._place)
            if stat and stat.size >= self._writer.tell():
                return
        first, size = self._writer, self._writer.tell()
        first.close()
        self._writer = _Rewriter(self._place, size)
        first.cleanup()

    @contextlib.contextmanager
    def _logging_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.error("%r could not be saved: %s", self._place.uri, error)

    def _require_open(self) -> None:
        if self not in open_writers:
            raise from_errno(errno.EBADF, self._place.uri, "the file is closed")


def discard_writers(prefix: str) -> None:
    for writer in list(open_writers):
        if writer._place.uri.startswith(prefix):
            writer.discard()


class _Rewriter(Writer):
    """Continues a closed file: keeps a copy on disk, and writes all of it again at each sync."""

    def __init__(self, place: Place, size: int) -> None:
        self._place, self._published = place, size
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115

    def append(self, data: memoryview) -> None:
        ops, uri = self._place
        # Fetched only now, since a flush is often followed by nothing but the close.
        for offset in range(self._copy.tell(), self._published, CHUNK):
            self._copy.write(ops.read_range(uri, offset, offset + CHUNK))
        self._copy.write(data)

    def tell(self) -> int:
        return max(self._copy.tell(), self._published)

    def sync(self) -> None:
        if (size := self.tell()) > self._published:
            self._copy.flush()
            with finishing(self._place.ops.new_writable_file(self._place.uri)) as writer:
                for offset in range(0, size, CHUNK):
                    writer.append(memoryview(os.pread(self._copy.fileno(), CHUNK, offset)))
            self._published = size

    close = sync

    def cleanup(self) -> None:
        self._copy.close()
