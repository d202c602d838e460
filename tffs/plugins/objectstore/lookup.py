"""What is at a name that may have no object: a directory, or nothing.

Finding out takes a second request. But misses come in runs, as when a program looks for its
outputs or zarr deletes its empty chunks, so after one the next is made to cost one round trip.
"""

import contextlib
import errno
from collections.abc import Iterator
from functools import partial

from tffs.errors import from_errno
from tffs.ops import DIRECTORY, Stat
from tffs.plugins.objectstore import background, listing
from tffs.plugins.objectstore.client import Client, Key


class Lookup:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._has_stat_missed = self._has_delete_missed = False

    def stat(self, key: Key) -> Stat:
        if not key.name:
            self.is_directory(key)  # Raises if the bucket is missing.
            return DIRECTORY
        is_early = self._has_stat_missed and self._client.link.is_latency_bound
        look = partial(self.is_directory, key)
        early = background.ahead(look) if is_early else None  # Cancelling would cost a connection.
        self._has_stat_missed = False
        try:
            return self._client.stat(key)
        except (FileNotFoundError, PermissionError) as error:
            self._has_stat_missed = True
            if background.answer(early, look) if early else look():
                return DIRECTORY
            # A key that may list only some prefixes is "denied" objects that are just missing.
            is_denied = isinstance(error, PermissionError)
            if is_denied and key.name not in listing.first_objects(self._client, key, 1):
                raise from_errno(errno.ENOENT, str(key)) from None
            raise

    def is_directory(self, key: Key) -> bool:
        if not key.bucket:
            return True
        try:
            return bool(listing.first_objects(self._client, key.as_prefix(), 1)) or not key.name
        except OSError as error:
            error.filename = str(key)  # As the caller wrote it, with no slash added.
            raise

    def delete(self, key: Key) -> None:
        """Raises unless there was an object."""
        client = self._client
        if client.limits.delete_tells_absence and not self._has_delete_missed:
            was_there = client.delete(key)
            if was_there is None:  # A reply was lost, and the next try found nothing.
                self._refuse_directory(key)
            if was_there is not False:
                return
            self._has_delete_missed = True
        with contextlib.suppress(PermissionError):  # A key may be allowed only to delete.
            self._require_object(key)
        client.delete(key)

    @contextlib.contextmanager
    def noticing_directory(self, key: Key) -> Iterator[None]:
        """Only when no object is found is it worth a request to ask why."""
        try:
            yield
        except FileNotFoundError:
            self._refuse_directory(key)
            raise

    def _require_object(self, key: Key) -> None:
        if self._has_delete_missed:  # One listing settles each.
            with contextlib.suppress(PermissionError):
                if (stat := listing.look(self._client, key)) is None:
                    error = from_errno(errno.ENOENT, str(key))
                    vars(error)["bucket_exists"] = True  # Or the listing would have failed.
                    raise error
                self._has_delete_missed = False
                if not stat.is_dir:
                    return
        try:
            with self.noticing_directory(key):
                self._client.stat(key)
        except FileNotFoundError:
            self._has_delete_missed = True
            raise

    def _refuse_directory(self, key: Key) -> None:
        with contextlib.suppress(PermissionError):
            if self.is_directory(key):
                raise from_errno(errno.EISDIR, str(key)) from None
