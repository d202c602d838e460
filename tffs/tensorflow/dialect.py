"""A plugin that makes any other filesystem answer as TensorFlow expects a disk to."""

import contextlib
import errno
import posixpath
from collections.abc import Iterator
from typing import Any

from tffs import uris
from tffs.defaults import metadata, streaming
from tffs.defaults.places import Place
from tffs.defaults.streaming import Job
from tffs.errors import Code, from_errno
from tffs.ops import Stat
from tffs.tensorflow.reader import FollowingReader
from tffs.tensorflow.sources import Source
from tffs.tensorflow.writer import PublishingWriter, discard_writers

_DOTS = (".", "..")
"""Legal in a key, but joined to a directory here they would name that one or its parent."""


class Dialect:
    """Serves `scheme` under the name that TensorFlow knows it by, such as `tffs.gs` for `gs`."""

    def __init__(self, name: str, scheme: str, source: Source) -> None:
        self._name, self._scheme, self._source = name, scheme, source

    def translate_name(self, uri: str) -> str:
        """TensorFlow hands the result to the other ops, which need its scheme and bucket."""
        return uri

    def new_random_access_file(self, uri: str) -> FollowingReader:
        return FollowingReader(self._locate(uri))

    def new_writable_file(self, uri: str) -> PublishingWriter:
        ops, path = place = self._locate(uri)
        return PublishingWriter(place, ops.new_writable_file(path))

    def new_appendable_file(self, uri: str) -> PublishingWriter:
        ops, path = place = self._locate(uri)
        return PublishingWriter(place, ops.new_appendable_file(path))

    def new_read_only_memory_region_from_file(self, uri: str) -> memoryview:
        ops, path = self._locate(uri)
        return ops.new_read_only_memory_region_from_file(path)

    def create_dir(self, uri: str) -> None:
        ops, path = self._locate(uri)
        ops.create_dir(path)

    def recursively_create_dir(self, uri: str) -> None:
        ops, path = place = self._locate(uri)
        if "implicit_directories" in ops.traits:
            with contextlib.suppress(PermissionError):  # A key may be allowed only to write.
                if metadata.isdir(*place):
                    return
                if "flat_names" in ops.traits and uris.is_root(path):
                    ops.stat(path)  # Raises. Writes come this way, and must not make a bucket.
                # Each level is made in its own right, or it would vanish with the one below.
                for parent in _missing_parents(place):
                    ops.recursively_create_dir(parent)
        ops.recursively_create_dir(path)

    def delete_file(self, uri: str) -> None:
        ops, path = self._locate(uri)
        ops.delete_file(path)
        # An unfinished `Dataset.cache` deletes the files that it sees, and only then closes its
        # data file, which would appear and stay.
        if path.endswith(".lockfile"):
            discard_writers(path.removesuffix("lockfile") + "data-00000-of-00001.tempstate")

    def delete_dir(self, uri: str) -> None:
        ops, path = self._locate(uri)
        ops.delete_dir(path)

    def delete_recursively(self, uri: str) -> None:
        ops, path = self._locate(uri)
        ops.delete_recursively(path)

    def rename_file(self, source: str, target: str) -> None:
        """Moves a directory too. Files come first, since each checkpoint renames several."""
        old, new = self._locate(source), self._locate(target)
        if target.endswith("/") and not old.ops.is_directory(old.uri):
            raise _names_a_directory(target)
        try:
            old.ops.rename_file(old.uri, new.uri)
        except OSError as error:
            if not (metadata.is_absence(error) and metadata.isdir(*old)):
                raise
            if uris.is_inside(new.uri, old.uri):
                raise from_errno(errno.EINVAL, target, "it lies inside the source") from None
            old.ops.rename_tree(old.uri, new.uri)

    def copy_file(self, source: str, target: str) -> None:
        if target.endswith("/"):
            raise _names_a_directory(target)
        streaming.copy_one(Job(self._locate(source), self._locate(target)))

    def path_exists(self, uri: str) -> bool:
        return metadata.exists(*self._locate(uri))

    def stat(self, uri: str) -> Stat:
        ops, path = self._locate(uri)
        return ops.stat(path)

    def is_directory(self, uri: str) -> bool:
        """TensorFlow drops the answer and takes any success for a yes."""
        ops, path = self._locate(uri)
        if not ops.is_directory(path):
            raise from_errno(errno.ENOTDIR, uri)
        return True

    def get_file_size(self, uri: str) -> int:
        ops, path = self._locate(uri)
        return ops.get_file_size(path)

    def get_children(self, uri: str) -> list[str]:
        ops, path = self._locate(uri)
        return sorted(name for name in ops.get_children(path) if name not in _DOTS)

    def scan(self, uri: str, **options: Any) -> Iterator[tuple[str, Stat]]:
        ops, path = self._locate(uri)
        return (entry for entry in ops.scan(path, **options) if entry[0] not in _DOTS)

    def get_matching_paths(self, pattern: str) -> list[str]:
        ops, path = self._locate(pattern)
        found = (uri for uri in ops.get_matching_paths(path) if uri.split("/")[-1] not in _DOTS)
        return sorted(f"{self._name}://{uris.split(uri)[1]}" for uri in found)

    def _locate(self, uri: str) -> Place:
        _, path = uris.parse(f"{self._scheme}://{_cleaned(uris.split(uri)[1])}")
        return Place(self._source(), path)


def _names_a_directory(uri: str) -> OSError:
    return from_errno(errno.EISDIR, uri, "the name ends in a slash")


def _missing_parents(place: Place) -> list[str]:
    """From the top down, and never the bucket."""
    parents, uri = [], place.uri
    while not uris.is_root(uri := uris.parent(uri)):
        parents.append(uri)
    statuses = zip(parents, place.ops.paths_exist(parents), strict=True)
    return [parent for parent, status in statuses if status is Code.NOT_FOUND][::-1]


def _cleaned(address: str) -> str:
    """Resolve `//`, `.` and `..` below the bucket or host, as TensorFlow does on a disk."""
    if "://" in address:  # A URL that holds another one means each of its slashes.
        return address
    host, slash, path = address.partition("/")
    return host + (slash and posixpath.normpath("/" + path.lstrip("/")))
