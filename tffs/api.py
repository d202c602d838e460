"""The calls that people make: paths as they write them, and Python's own errors and files."""

import errno
import functools
import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, overload

from tffs import files, parallel, patterns, registry, transfer, uris
from tffs.defaults import listing, metadata
from tffs.defaults.files import finishing, read_file
from tffs.defaults.places import Place
from tffs.defaults.walking import Lookahead
from tffs.errors import from_errno, labelled, naming
from tffs.files.reading import ReadFile
from tffs.files.writing import TextWriteFile, WriteFile
from tffs.ops import DIRECTORY, Bytes, Factory, Progress, Span, Stat
from tffs.table import Table
from tffs.uris import AnyPath

_SLASHES = frozenset(("/", b"/"))


class Entry(NamedTuple):
    """One result of `scandir`."""

    name: str
    uri: str
    size: int
    mtime_ns: int
    is_dir: bool
    is_link: bool


def _naming_errors[**P, R](method: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return method(*args, **kwargs)
        except OSError as error:
            path: Any = next(iter([*args[1:], *kwargs.values()]))
            labelled(error, uri := os.fsdecode(path))
            if isinstance(error, FileNotFoundError) and uri.startswith("file:") and "%" in uri:
                error.add_note("Names are literal: pass the Path itself, not its as_uri().")
            raise

    return call


class Filesystem:
    """One scheme with its options.

    A string with no scheme is a path in this filesystem. A `Path` is always local, and a URI of
    another scheme reaches that scheme with its default options.
    """

    def __init__(self, scheme: str = "", /, **options: Any) -> None:
        self.scheme = uris.canonical_scheme(scheme)
        self.table = registry.table(self.scheme, options)
        self._options = options
        self._source = registry.library_of(self.scheme), registry.factory_of(self.scheme)

    def __repr__(self) -> str:
        options = "".join(f", {name}=..." for name in self._options)  # Values may be secrets.
        return f"tffs.filesystem({self.scheme!r}{options})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.scheme, self._options, *self._source)

    def locate(self, path: AnyPath) -> tuple[Table, str]:
        """The ops table that serves a path, and the URI to give it."""
        scheme, uri = uris.parse(path, self.scheme)
        return (self.table if scheme and scheme == self.scheme else registry.table(scheme)), uri

    @overload
    def open(self, uri: AnyPath, mode: Literal["rb"]) -> ReadFile: ...
    @overload
    def open(self, uri: AnyPath, mode: Literal["wb", "ab", "xb"], **options: Any) -> WriteFile: ...
    @overload
    def open(self, uri: AnyPath, mode: Literal["r"] = "r", **options: Any) -> io.TextIOWrapper: ...
    @overload
    def open(self, uri: AnyPath, mode: Literal["w", "a", "x"], **options: Any) -> TextWriteFile: ...
    @overload
    def open(self, uri: AnyPath, mode: str, **options: Any) -> Any: ...
    @_naming_errors
    def open(self, uri: AnyPath, mode: str = "r", **options: Any) -> Any:
        """Open a file in mode r, w, a or x, as text (UTF-8 unless told) or with b as bytes.

        Text takes `encoding`, `errors` and `newline`. A writer on an object store takes
        `content_type` and `metadata`.
        """
        return files.open_file(*self._locate_file(uri), mode, **options)

    @_naming_errors
    def read_bytes(self, uri: AnyPath, start: int = 0, end: int | None = None) -> bytes:
        """A file's content, or the slice `[start:end]` of it."""
        table, path = self._locate_file(uri)
        return read_file(table, path, start, end)

    @_naming_errors
    def read_ranges(self, uri: AnyPath, spans: Sequence[Span]) -> list[bytes]:
        """Many `(start, end)` slices of one file."""
        table, path = self._locate_file(uri)
        return table.read_ranges(path, spans)

    @_naming_errors
    def write_bytes(self, uri: AnyPath, data: Bytes, **attributes: Any) -> None:
        table, path = self._locate_file(uri)
        view = memoryview(data)
        view = view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
        with finishing(files.new_writer(table, "new_writable_file", path, **attributes)) as writer:
            writer.append(view)

    def read_many(self, uris: Iterable[AnyPath]) -> list[bytes]:
        """The contents of many files, in order. The first error is raised."""
        if isinstance(uris, str | bytes):
            raise TypeError("read_many takes a list of paths; for one path, use read_bytes")
        return self._for_all(self.read_bytes, list(uris))

    def write_many(self, contents: Mapping[AnyPath, Bytes], **attributes: Any) -> None:
        """`write_bytes` for each path. The first error is raised, and stops the rest."""
        self._for_all(lambda uri: self.write_bytes(uri, contents[uri], **attributes), [*contents])

    @_naming_errors
    def mmap(self, uri: AnyPath) -> memoryview:
        """A read-only view of a file, mapped where the plugin can. It lasts while it is in use."""
        table, path = self._locate_file(uri)
        return table.new_read_only_memory_region_from_file(path)

    @_naming_errors
    def exists(self, uri: AnyPath) -> bool:
        if _ends_in_slash(uri):
            return self.isdir(uri)
        return uri != "" and metadata.exists(*self.locate(uri))

    @_naming_errors
    def isdir(self, uri: AnyPath) -> bool:
        return uri != "" and metadata.isdir(*self.locate(uri))

    @_naming_errors
    def stat(self, uri: AnyPath) -> Stat:
        table, path = self.locate(uri)
        stat = table.stat(path)
        if stat.is_dir or not _ends_in_slash(uri):
            return stat
        if not metadata.isdir(table, path):
            raise from_errno(errno.ENOTDIR, path)
        return DIRECTORY  # In a bucket, a prefix may share its name with an object.

    @_naming_errors
    def listdir(self, uri: AnyPath) -> list[str]:
        """The names in a directory, sorted."""
        table, path = self.locate(uri)
        return sorted(table.get_children(path))

    def scandir(self, uri: AnyPath, *, recursive: bool = False) -> Iterator[Entry]:
        """Stream a directory's entries with their sizes, named relative to it."""
        table, path = self.locate(uri)
        base = uris.join(path, "")
        with naming(path):
            for name, stat in table.scan(path, recursive=recursive):
                yield Entry._make((name, base + name, *stat[:4]))

    def walk(self, uri: AnyPath) -> Iterator[tuple[str, list[str], list[str]]]:
        """Like `os.walk`, top down, but errors are raised. Edit the directory list to prune."""
        table, top = self.locate(uri)
        pending = [top]
        ahead = Lookahead(table, lambda directory: list(table.scan(directory, detail=False)))
        while pending:
            directory = pending.pop()
            try:
                entries = ahead.listing(directory, reversed(pending))
            except OSError as error:
                if directory != top and isinstance(error, FileNotFoundError):
                    continue
                labelled(error, directory)
                raise
            subdirectories = sorted({name for name, stat in entries if stat.is_dir})
            yield directory, subdirectories, sorted({n for n, stat in entries if not stat.is_dir})
            links = {name for name, stat in entries if stat.is_link}
            pending += [uris.join(directory, n) for n in reversed(subdirectories) if n not in links]

    @_naming_errors
    def glob(self, pattern: AnyPath, *, recursive: bool = False) -> list[str]:
        """The sorted URIs that match `*`, `?` and `[...]`, and if `recursive`, `**`."""
        table, path = self.locate(pattern)
        only_directories = _ends_in_slash(pattern)
        if not (recursive or only_directories):
            return sorted(table.get_matching_paths(path))
        start, levels = patterns.parse(path, recursive=recursive)
        found = listing.search(table, start, levels, False if only_directories else None)
        return sorted([uri for uri, stat in found if stat.is_dir or not only_directories])

    @_naming_errors
    def mkdir(self, uri: AnyPath) -> None:
        table, path = self.locate(uri)
        table.create_dir(path)

    @_naming_errors
    def makedirs(self, uri: AnyPath, exist_ok: bool = True) -> None:
        table, path = self.locate(uri)
        if not exist_ok and table.path_exists(path):
            raise from_errno(errno.EEXIST, path)
        table.recursively_create_dir(path)

    @_naming_errors
    def remove(self, uri: AnyPath) -> None:
        table, path = self._locate_file(uri)
        table.delete_file(path)

    @_naming_errors
    def rmdir(self, uri: AnyPath) -> None:
        table, path = self.locate(uri)
        table.delete_dir(path)

    @_naming_errors
    def rmtree(self, uri: AnyPath) -> None:
        """Delete a tree or a file. Links are deleted, never followed."""
        table, path = self.locate(uri)
        if uri == "":  # More likely a variable that was never set than a wish to delete all.
            raise from_errno(errno.ENOENT, "", "the path is empty")
        if _ends_in_slash(uri) and not table.is_directory(path):
            raise from_errno(errno.ENOTDIR, path)
        table.delete_recursively(path)

    @_naming_errors
    def rename(self, source: AnyPath, target: AnyPath, *, progress: Progress | None = None) -> None:
        """Move a file or a tree, to any scheme. A file goes into a target that ends in a slash."""
        move = transfer.move_tree if _ends_in_slash(source) else transfer.move
        move(*self._ends(source, target), progress)

    @_naming_errors
    def copy(self, source: AnyPath, target: AnyPath, *, progress: Progress | None = None) -> None:
        """Copy a file or a tree, to any scheme. A file goes into a target that ends in a slash."""
        copy = transfer.copy_tree if _ends_in_slash(source) else transfer.copy
        copy(*self._ends(source, target), progress)

    @_naming_errors
    def sign(self, uri: AnyPath, expires: int = 3600, method: str = "GET") -> str:
        """An HTTP URL that works without credentials for `expires` seconds."""
        table, path = self._locate_file(uri)
        return table.sign(path, expires, method)

    def _locate_file(self, uri: AnyPath) -> tuple[Table, str]:
        if os.fspath(uri)[-1:] in _SLASHES:
            raise from_errno(errno.EISDIR, os.fsdecode(uri), "the name ends in a slash")
        return self.locate(uri)

    def _for_all[R](self, call: Callable[[AnyPath], R], paths: list[AnyPath]) -> list[R]:
        """Each filesystem in turn, since some take only one call at a time."""
        positions: dict[Table, list[int]] = {}
        for position, path in enumerate(paths):
            positions.setdefault(self.locate(path)[0], []).append(position)
        results: dict[int, R] = {}
        for table, group in positions.items():
            own = [paths[position] for position in group]
            done = parallel.collect(call, own, table.concurrency, may_share_core=True)
            results.update(zip(group, done, strict=True))
        return [results[position] for position in range(len(paths))]

    def _ends(self, source: AnyPath, target: AnyPath) -> tuple[Place, Place]:
        old, new = Place(*self.locate(source)), Place(*self.locate(target))
        if _ends_in_slash(target) and not _ends_in_slash(source) and not metadata.isdir(*old):
            new = Place(new.ops, uris.join_safely(new.uri, uris.name(old.uri)))
        return old, new


def _ends_in_slash(path: AnyPath) -> bool:
    return os.fspath(path)[-1:] in _SLASHES


def _unpickle(
    scheme: str, options: dict[str, Any], library: str | None, factory: Factory | None
) -> Filesystem:
    registry.restore(scheme, library, factory)
    return Filesystem(scheme, **options)


filesystem = Filesystem
anywhere: Filesystem = Filesystem()
"""Its methods are the functions of the `tffs` module."""
