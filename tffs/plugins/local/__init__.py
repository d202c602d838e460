"""The local disk: bare paths and file://."""

import errno
import io
import mmap
import os
import stat as modes
from collections.abc import Iterator

from tffs.defaults.aliases import refuse_loop
from tffs.defaults.files import empty_region, finishing
from tffs.errors import from_errno
from tffs.ops import Progress, Stat
from tffs.plugins.local import moving, trees
from tffs.plugins.local.reading import LocalReader, read_slice
from tffs.plugins.local.writing import LocalWriter, replacing


def local_path(uri: str) -> str:
    return (uri[7:] or "/") if uri[:7] == "file://" else uri


class LocalPlugin:
    may_share_core = True

    def translate_name(self, uri: str) -> str:
        return os.path.realpath(local_path(uri))

    def new_random_access_file(self, uri: str) -> LocalReader:
        return LocalReader(local_path(uri))

    def new_writable_file(self, uri: str) -> LocalWriter:
        return LocalWriter(local_path(uri), os.O_TRUNC)

    def new_appendable_file(self, uri: str) -> LocalWriter:
        return LocalWriter(local_path(uri), os.O_APPEND)

    def new_exclusive_file(self, uri: str) -> LocalWriter:
        return LocalWriter(local_path(uri), os.O_EXCL)

    def new_atomic_file(self, uri: str) -> LocalWriter:
        return replacing(local_path(uri))

    def new_read_only_memory_region_from_file(self, uri: str) -> memoryview:
        with open(local_path(uri), "rb", buffering=0) as file:
            if not os.fstat(file.fileno()).st_size:
                raise empty_region(uri)
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, trackfd=False))

    def read_range(self, uri: str, start: int = 0, end: int | None = None) -> bytes:
        return read_slice(local_path(uri), start, end)

    def create_dir(self, uri: str) -> None:
        os.mkdir(local_path(uri))

    def delete_file(self, uri: str) -> None:
        try:
            os.unlink(path := local_path(uri))
        except PermissionError:  # What macOS says of a directory, and Linux in a read-only one.
            if modes.S_ISDIR(os.lstat(path).st_mode):
                raise from_errno(errno.EISDIR, path) from None
            raise

    def delete_dir(self, uri: str) -> None:
        os.rmdir(local_path(uri))

    def delete_recursively(self, uri: str) -> None:
        trees.delete(local_path(uri))

    def rename_file(self, source: str, target: str) -> None:
        if modes.S_ISDIR(mode := os.lstat(local_path(source)).st_mode):
            raise from_errno(errno.EISDIR, source)
        if modes.S_ISLNK(mode):
            refuse_loop(source, target, self.translate_name, _is_link)
        moving.move(local_path(source), local_path(target))

    def rename_tree(self, source: str, target: str) -> None:
        if not self.stat(source).is_dir:
            raise from_errno(errno.ENOTDIR, source)
        moving.move(local_path(source), local_path(target))

    def copy_file(self, source: str, target: str, *, progress: Progress | None = None) -> None:
        with io.FileIO(local_path(source)) as file:
            original = os.fstat(file.fileno())
            with finishing(writer := replacing(local_path(target), original)):
                writer.append_file(file, progress)

    def stat(self, uri: str) -> Stat:
        result = os.lstat(path := local_path(uri))
        if modes.S_ISLNK(result.st_mode):
            return trees.describe(os.stat(path), is_link=True)
        return trees.describe(result)

    def get_children(self, uri: str) -> list[str]:
        return os.listdir(local_path(uri))

    def scan(
        self, uri: str, *, recursive: bool = False, prefix: str = "", detail: bool = True
    ) -> Iterator[tuple[str, Stat]]:
        return trees.scan(local_path(uri), recursive, prefix, detail)


def _is_link(uri: str) -> bool:
    return os.path.islink(local_path(uri))
