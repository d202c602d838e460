"""A reader that follows a growing file, as a file descriptor does."""

import threading
import weakref

from tffs.defaults.listing import stat_if_present
from tffs.defaults.places import Place
from tffs.errors import Code, code_of, from_status
from tffs.ops import Reader

_SAMPLE_SIZE = 4096
_ATTEMPTS = 5
"""For one read of an object that grows again each time that it is opened."""


class _Version:
    """One opening of the file. It is released once no thread reads from it."""

    def __init__(self, place: Place) -> None:
        self.reader = place.ops.new_random_access_file(place.uri)
        self.release = weakref.finalize(self, self.reader.cleanup)
        self.release.atexit = False  # TensorFlow's threads read on until the gate closes.


class FollowingReader(Reader):
    """Moves on to a newer version of an object if that is the old one with more at its end."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._version = _Version(place)
        self._lock = threading.Lock()
        self._has_met_the_end = False
        self._sample = 0, b""  # The furthest offset that was read, and the bytes before it.

    def read(self, offset: int, buffer: memoryview) -> int:
        attempts_left = _ATTEMPTS
        while True:
            try:
                count = self._read_newest(offset, buffer)
            except OSError as error:
                if code_of(error) is Code.OUT_OF_RANGE:  # TensorFlow would take it for the end.
                    raise from_status(Code.UNKNOWN, str(error), self._place.uri) from error
                attempts_left -= 1
                if code_of(error) is not Code.ABORTED or not attempts_left:
                    raise
            else:
                self._take_sample(offset, buffer[:count])
                return count

    def cleanup(self) -> None:
        self._version.release()

    def _read_newest(self, offset: int, buffer: memoryview) -> int:
        version = self._version
        try:
            count = version.reader.read(offset, buffer)
        except OSError as error:
            if code_of(error) is not Code.ABORTED or not self._follow(version):
                raise
        else:
            if count == len(buffer):
                return count
            # Most readers stop at their first short read, and should not pay a request for it.
            is_polling, self._has_met_the_end = self._has_met_the_end or not count, True
            if not (is_polling and self._follow(version)):
                return count
        return self._version.reader.read(offset, buffer)

    def _follow(self, old: _Version) -> bool:
        """Whether there is a longer version to read from now."""
        with self._lock:
            if self._version is old and (size := old.reader.size()) is not None:
                stat = stat_if_present(*self._place)
                if stat and stat.size > size and self._holds_sample(new := _Version(self._place)):
                    self._version = new
            return self._version is not old

    def _take_sample(self, offset: int, data: memoryview) -> None:
        end, sample = self._sample
        if data and offset + len(data) > end:
            sample = (sample if offset == end else b"") + data[-_SAMPLE_SIZE:]
            self._sample = offset + len(data), sample[-_SAMPLE_SIZE:]

    def _holds_sample(self, version: _Version) -> bool:
        end, sample = self._sample
        found = memoryview(bytearray(len(sample)))
        return found[: version.reader.read(end - len(sample), found)] == sample
