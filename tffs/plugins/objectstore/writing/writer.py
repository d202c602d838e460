"""An object open for writing. It is published at sync and at close, whole or not at all."""

import errno
import os
from collections import deque

from tffs import parallel
from tffs.errors import Code, code_of, from_errno, from_status
from tffs.ops import Stat, Writer
from tffs.plugins.objectstore.client import ABSENT, Attributes, Client, Guard, Key
from tffs.plugins.objectstore.options import merged
from tffs.plugins.objectstore.reading.download import Download
from tffs.plugins.objectstore.retry import may_have_acted
from tffs.plugins.objectstore.writing.assembly import Assembly, part_size
from tffs.plugins.objectstore.writing.unsent import Unsent

_APPEND_PROBE = 256 * 1024


class ObjectWriter(Writer):
    """The next version is `_stored` bytes of the guarded one, then the parts, then `_unsent`."""

    def __init__(self, client: Client, key: Key, attributes: Attributes) -> None:
        self._client, self._key, self._attributes = client, key, attributes
        self._guard: Guard = None
        self._if_present: OSError | None = None  # What it means if the guard ABSENT fails.
        self._size = self._stored = 0
        self._published_size: int | None = None
        self._unsent = Unsent()
        self._assembly: Assembly | None = None
        self._releases: deque[parallel.Task[None]] = deque()
        self._failure: OSError | None = None
        self._process = os.getpid()

    def exclusively(self) -> ObjectWriter:
        self._guard, self._if_present = ABSENT, from_errno(errno.EEXIST, str(self._key))
        try:  # The guard decides. This only fails early, and a key may not be allowed to ask.
            self._client.stat(self._key)
        except FileNotFoundError, PermissionError:
            return self
        raise from_errno(errno.EEXIST, str(self._key))

    def appending(self) -> ObjectWriter:
        download, reusable = Download(self._client, self._key), self._client.limits.min_reused
        self._guard = ABSENT
        try:
            head = download.read(0, min(_APPEND_PROBE, reusable))
            old = download.stat or self._client.stat(self._key)
        except FileNotFoundError:
            return self
        except OSError as error:
            # Without the right to list, a missing object is "denied". The guard keeps this safe.
            if code_of(error) is not Code.PERMISSION_DENIED:
                raise
            self._if_present = error.with_traceback(None)
            return self
        self._guard, self._size, self._published_size = old.version, old.size, old.size
        self._attributes = merged(self._client.attributes_of(self._key, old), self._attributes)
        if old.size >= reusable:
            self._stored = old.size
        else:
            rest = Download(self._client, self._key, old).read(len(head), old.size)
            for data in (head, rest):
                self._unsent.add(memoryview(data))
        return self

    def append(self, data: memoryview) -> None:
        self._require_usable()
        unsent, limits = self._unsent, self._client.limits
        try:
            if limits.max_put < len(data) <= limits.max_near_put and self._may_go_whole(data):
                self._size = len(data)
                return unsent.add(data)
            for start in range(0, len(data), limits.min_part):
                unsent.add(piece := data[start : start + limits.min_part])
                self._size += len(piece)
                size = part_size(limits, self._size)
                # The last part is never left empty.
                while unsent.size > (size if self._assembly else max(size, limits.max_put)):
                    self._assemble().add(unsent.take(size))
        except BaseException as error:
            self._fail(error)
            raise

    def tell(self) -> int:
        return self._size

    def sync(self) -> None:
        if (body := self._publish_changes()) is None:
            return
        if self._size >= self._client.limits.min_reused:
            self._stored = self._size
        else:
            self._unsent.add(memoryview(b"".join(body)))

    def close(self) -> None:
        try:
            self._publish_changes()
        finally:
            self.cleanup()

    def cleanup(self) -> None:
        if self._process != os.getpid():
            return
        self._unsent = Unsent()
        if self._size != self._published_size and not self._failure:
            self._failure = from_errno(errno.EBADF, str(self._key), "the writer was discarded")
        self._release()
        while self._releases:
            self._releases.popleft().result()

    def _may_go_whole(self, data: memoryview) -> bool:
        return not self._size and type(data.obj) is bytes and not self._client.link.is_distant

    def _publish_changes(self) -> list[memoryview] | None:
        """Returns the last bytes that were sent, or None if nothing had changed."""
        self._require_usable()
        if self._size == self._published_size:
            return None
        body = self._unsent.take(self._unsent.size)
        try:
            self._guard = self._publish(body)
        except BaseException as error:
            self._fail(error)
            raise
        self._published_size, self._if_present = self._size, None
        self._release()
        return body

    def _publish(self, body: list[memoryview]) -> Guard:
        is_sent = False
        try:
            if self._assembly or self._stored:
                self._assemble().add(body)
                if self._guard is not None and self._size >= self._client.limits.min_part:
                    self._check_guard()
                self._assemble().wait()
            is_sent = True
            if self._assembly:
                return self._assembly.finish(self._guard)
            return self._client.put(self._key, body, self._attributes, self._guard)
        except OSError as error:
            is_conflict = code_of(error) is Code.ABORTED
            if not (is_conflict or code_of(error) is Code.NOT_FOUND):
                raise
            if is_sent and may_have_acted(error) and (guard := self._own_write(body)) is not None:
                return guard
            if is_conflict and self._if_present:
                raise self._if_present from error
            if is_conflict or self._guard:
                cause = "someone else changed the object, so what was not synced was not written"
                raise from_status(Code.ABORTED, cause, str(self._key)) from error
            raise

    def _check_guard(self) -> None:
        """Some stores ignore it when they join parts. Asking while those travel takes no time."""
        try:
            version = self._client.stat(self._key).version
        except FileNotFoundError, PermissionError:
            return
        if version != self._guard:
            raise from_status(Code.ABORTED, "the guard does not hold", str(self._key))

    def _own_write(self, body: list[memoryview]) -> Guard:
        """After a lost reply, the next guard if what stands in our way is our own write."""
        try:
            now = self._client.stat(self._key)
        except FileNotFoundError:
            return None
        may_grow = self._guard is not None and not self._if_present and self._size
        if now.version == self._guard or now.size < self._size:
            return None
        if now.size > self._size and not may_grow:
            return None
        download = Download(self._client, self._key, now)
        if self._assembly:
            is_ours = self._assembly.ends_at(download, self._size)
        else:
            is_ours = download.read(0, self._size) == b"".join(body)
        # If a rival has appended since, the old guard stays and makes our next write fail.
        return (now.version if now.size == self._size else self._guard) if is_ours else None

    def _assemble(self) -> Assembly:
        if self._assembly is None:
            base = (self._key, Stat(self._stored, version=self._guard)) if self._stored else None
            self._assembly = Assembly(self._client, self._key, self._attributes, base)
        return self._assembly

    def _release(self) -> None:
        """Tidy up after an assembly, without making `sync` wait for it."""
        while self._releases and self._releases[0].done:
            self._releases.popleft()
        if self._assembly:
            with parallel.shielded():
                self._releases.append(parallel.Task(self._assembly.release))
            self._assembly = None

    def _fail(self, error: BaseException) -> None:
        cause = f"an earlier write failed: {getattr(error, 'strerror', None) or repr(error)}"
        self._failure = from_status(code_of(error), cause, str(self._key))

    def _require_usable(self) -> None:
        if self._failure:
            raise self._failure
        if self._process != os.getpid():
            raise from_errno(
                errno.EBADF, str(self._key), "the writer belongs to the parent process"
            )
