"""memory://, a tree of files that lasts as long as the process."""

import time
from errno import EEXIST, EINVAL, EISDIR, ENOENT, ENOTDIR, ENOTEMPTY
from typing import Any

from tffs import uris
from tffs.errors import from_errno
from tffs.ops import DIRECTORY, Reader, Stat, Writer


class File(Reader, Writer):
    def __init__(self) -> None:
        self.content, self.mtime_ns = bytearray(), time.time_ns()

    def read(self, offset: int, buffer: memoryview) -> int:
        data = self.content[offset : offset + len(buffer)]
        buffer[: len(data)] = data
        return len(data)

    def append(self, data: memoryview) -> None:
        self.content += data
        self.mtime_ns = time.time_ns()

    def tell(self) -> int:
        return len(self.content)

    size = tell

    def sync(self) -> None:
        """Every append is already as durable as memory gets."""


class MemoryPlugin:
    traits = frozenset({"single_process"})

    def __init__(self) -> None:
        self._root: dict[str, Any] = {}  # A directory is a dict of its files and directories.

    def translate_name(self, uri: str) -> str:
        return uris.clean("/" + uris.split(uri)[1])

    def new_random_access_file(self, uri: str) -> Any:
        return self._find(uri, File)[0]

    def new_appendable_file(self, uri: str) -> Any:
        return self._find(uri, File, new=File())[0]

    def new_writable_file(self, uri: str) -> File:
        _, directory, name = self._find(uri, File, new=(file := File()))
        directory[name] = file
        return file

    def new_exclusive_file(self, uri: str) -> Any:
        if self._find(uri, new=(file := File()))[0] is not file:
            raise from_errno(EEXIST, uri)
        return file

    def create_dir(self, uri: str) -> None:
        if self._find(uri, new=(new := dict[str, Any]()))[0] is not new:
            raise from_errno(EEXIST, uri)

    def delete_file(self, uri: str) -> None:
        _, directory, name = self._find(uri, File)
        directory.pop(name, None)

    def delete_dir(self, uri: str) -> None:
        children, directory, name = self._find(uri, dict)
        if children:
            raise from_errno(ENOTEMPTY, uri)
        directory.pop(name, None)

    def rename_file(self, source: str, target: str) -> None:
        node, old, old_name = self._find(source)  # A directory moves whole, with its open files.
        if uris.is_inside(self.translate_name(target), self.translate_name(source)):
            raise from_errno(ENOTDIR if isinstance(node, File) else EINVAL, target)
        found, new, new_name = self._find(target, type(node), new=node)
        if found is not node and isinstance(found, dict) and found:
            raise from_errno(ENOTEMPTY, target)
        new[new_name] = old.pop(old_name, node)

    def stat(self, uri: str) -> Stat:
        node = self._find(uri)[0]
        return Stat(node.tell(), node.mtime_ns) if isinstance(node, File) else DIRECTORY

    def get_children(self, uri: str) -> list[str]:
        return list(self._find(uri, dict)[0])

    def _find(self, uri: str, kind: type = object, new: object = None) -> tuple[Any, Any, str]:
        """A node, its directory and its name there. `new` takes the place if that is free."""
        *parents, name = self.translate_name(uri).rstrip("/").split("/")
        directory: Any = {"": self._root}
        for parent in parents:
            if not isinstance(directory := directory.get(parent), dict):
                raise from_errno(ENOENT if directory is None else ENOTDIR, uri)
        node = directory.get(name) if new is None else directory.setdefault(name, new)
        if node is None or not isinstance(node, kind):
            raise from_errno(ENOENT if node is None else EISDIR if kind is File else ENOTDIR, uri)
        return node, directory, name
