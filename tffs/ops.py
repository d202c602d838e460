"""The ops table as Python types: all that a plugin author needs to read.

A plugin is any object with some of the methods of `Ops`. The core adds defaults for the rest.
Ops take whole URIs without a trailing slash, are called from many threads, and report failure
by raising `OSError`; `tffs.errors` says which status each error stands for.
"""

import io
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from stat import S_IFBLK, S_IFCHR, S_IFIFO, S_IFMT, S_IFSOCK
from typing import Any, NamedTuple, Protocol

from tffs.errors import Code, unsupported

Bytes = bytes | bytearray | memoryview
type Span = tuple[int, int | None]
"""Start and end of a byte range, read as a Python slice reads them."""

type Progress = Callable[[int], object]
"""Told each number of bytes that has been copied, possibly from several threads."""

type Factory = Callable[..., object]
"""Makes a plugin from the options given to `tffs.filesystem`; usually the plugin's class."""

TRAITS = {
    "implicit_parents": "Creating a file or directory does not need its parent to exist.",
    "implicit_directories": "A directory that nobody created vanishes with its last file.",
    "flat_names": "A new file is not checked against directories, or a path against files on it.",
    "publish_on_close": "What is written appears at sync or close, atomically, and not before.",
    "pinned_reads": "A reader sees the version that it opened, or gets an error.",
    "lazy_open": "Opening a reader checks nothing; the first read reports the error.",
    "read_only": "Nothing can be created, changed or deleted.",
    "single_process": "Files live in one process: no other sees them, and they end with it.",
}
"""The ways in which a plugin may differ from the letter of the ABI."""

PROFILES: dict[str, frozenset[str]] = {
    "posix": frozenset(),
    "object-store": frozenset(TRAITS) - {"lazy_open", "read_only", "single_process"},
}


class Stat(NamedTuple):
    size: int = 0
    mtime_ns: int = 0
    is_dir: bool = False
    is_link: bool = False
    version: str | None = None
    """Changes whenever the content does: an ETag or a generation."""
    extra: Mapping[str, Any] | None = None
    """Whatever else the store reports, under the store's own names."""

    @property
    def is_special(self) -> bool:
        """Whether `extra` has the `mode` of a pipe, socket or device, which may never end."""
        if self.size or not self.extra:
            return False
        mode = self.extra.get("mode")
        return isinstance(mode, int) and S_IFMT(mode) in (S_IFIFO, S_IFSOCK, S_IFCHR, S_IFBLK)


FILE = Stat()
DIRECTORY = Stat(is_dir=True)


class Option(NamedTuple):
    """One configuration option of a filesystem."""

    name: str
    values: Sequence[int] | Sequence[float] | Sequence[bytes]
    description: str = ""
    per_file: bool = False


class Reader:
    """An open file to read at any offset, from many threads at once."""

    os_file: io.FileIO | None = None
    """Set this if the reader is a file of the operating system, and `open` reads it directly."""

    def read(self, offset: int, buffer: memoryview) -> int:
        """Fill `buffer` and return the count, which is short only at the end of the file."""
        raise unsupported("read")

    def size(self) -> int | None:
        """The size of the open file, if the reader knows it."""
        return None

    def cleanup(self) -> None:
        """Release the file. This is the last call."""


class StreamingReader(Reader):
    """One that has a quicker way to give a whole file, which copies then use."""

    def chunks(self) -> Generator[memoryview]:
        """All the bytes in order, in place of any `read`. Each chunk lasts until the next."""
        raise unsupported("chunks")


class Writer:
    """An open file to add bytes to, from one thread at a time."""

    def append(self, data: memoryview) -> None:
        """Write all of `data`, which the caller may reuse afterwards."""
        raise unsupported("append")

    def tell(self) -> int:
        raise unsupported("tell")

    def flush(self) -> None:
        """Pass buffered bytes on. Promises nothing."""

    def sync(self) -> None:
        """Return once all that was written is durable and visible to other processes."""
        self.flush()
        raise unsupported("sync")

    def seal(self) -> None:
        """No more bytes will come, but `close` may be long in coming. It shows nothing yet."""

    def close(self) -> None:
        """Finish the file."""

    def discard(self) -> None:
        """Take back what was not synced, as far as the store allows. Only `cleanup` follows."""

    def cleanup(self) -> None:
        """Release the file. This is the last call, and may come without `close`."""


class Ops(Protocol):
    """Every op. A plugin need not inherit from this, and implements only what it can."""

    traits: frozenset[str] = frozenset()
    """Names from `TRAITS`."""
    concurrency: int = 1
    """How many calls are worth making at once in bulk work."""
    names_per_request: int = 0
    """If a recursive `scan` streams one flat listing: how many names cost as much as a request."""

    # The ops of TF_FilesystemOps.

    def new_random_access_file(self, uri: str) -> Reader: ...

    def new_writable_file(self, uri: str) -> Writer:
        """Create or truncate. Ops that make writers may take `content_type` and `metadata`."""

    def new_appendable_file(self, uri: str) -> Writer: ...

    def new_read_only_memory_region_from_file(self, uri: str) -> memoryview:
        """A read-only view that keeps its memory alive. An empty file is INVALID_ARGUMENT."""

    def create_dir(self, uri: str) -> None: ...

    def recursively_create_dir(self, uri: str) -> None: ...

    def delete_file(self, uri: str) -> None: ...

    def delete_dir(self, uri: str) -> None:
        """Delete an empty directory."""

    def delete_recursively(self, uri: str) -> None:
        """Delete a file or tree. An error says what is left: see `errors.undeleted`."""

    def rename_file(self, source: str, target: str) -> None: ...

    def copy_file(self, source: str, target: str) -> None:
        """It may take a keyword-only `progress`, which is None or a `Progress`."""

    def path_exists(self, uri: str) -> bool:
        """False for real absence alone; any other failure is raised."""

    def paths_exist(self, uris: Sequence[str]) -> list[Code]:
        """The status of each path: OK, NOT_FOUND or whatever else went wrong."""

    def stat(self, uri: str) -> Stat: ...

    def is_directory(self, uri: str) -> bool:
        """False for a file; a missing path is raised."""

    def get_file_size(self, uri: str) -> int: ...

    def translate_name(self, uri: str) -> str:
        """The plugin's own name for `uri`. URIs with the same name are the same file."""

    def get_children(self, uri: str) -> list[str]:
        """Bare names, in any order."""

    def get_matching_paths(self, pattern: str) -> list[str]:
        """Whole URIs, in any order."""

    def flush_caches(self) -> None: ...

    def get_filesystem_configuration(self) -> list[Option]: ...

    def set_filesystem_configuration(self, options: Sequence[Option]) -> None: ...

    def get_filesystem_configuration_option(self, name: str) -> Option: ...

    def set_filesystem_configuration_option(self, option: Option) -> None: ...

    def get_filesystem_configuration_keys(self) -> list[str]: ...

    # Ops that the C table lacks.

    def scan(
        self, uri: str, *, recursive: bool = False, prefix: str = "", detail: bool = True
    ) -> Iterator[tuple[str, Stat]]:
        """Stream a directory's entries, named relative to it, each directory before its content.

        Only names that start with `prefix` (which holds no slash) are given. Without `detail`,
        only `is_dir` and `is_link` need be right. A link to a directory is not entered.
        """

    def read_range(self, uri: str, start: int = 0, end: int | None = None) -> bytes:
        """The bytes `content[start:end]`, with no open file."""

    def read_ranges(self, uri: str, spans: Sequence[Span]) -> list[bytes]: ...

    def new_exclusive_file(self, uri: str) -> Writer:
        """Create a file, or fail with FileExistsError."""

    def new_atomic_file(self, uri: str) -> Writer:
        """A writer that leaves `uri` as it was unless `close` succeeds."""

    def delete_files(self, uris: Iterable[str]) -> None:
        """Delete many files. A missing one counts as deleted.

        It may take keyword-only `versions`, by URI. A file at another version stays, as ABORTED.
        """

    def copy_tree(self, source: str, target: str) -> None:
        """Copy a directory's content to `target`, replacing files of the same name."""

    def rename_tree(self, source: str, target: str) -> None:
        """Move a directory to `target`, which is absent or an empty directory."""

    def sign(self, uri: str, expires: int = 3600, method: str = "GET") -> str:
        """An HTTP URL that works without credentials for `expires` seconds."""


OP_NAMES = tuple(name for name, op in vars(Ops).items() if callable(op) and name[0] != "_")
