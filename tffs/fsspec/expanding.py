"""The paths, patterns and lists that fsspec's bulk calls take, and deleting what they name."""

import errno
import os
from collections.abc import Callable, Iterable
from glob import has_magic
from typing import Any

from tffs import parallel, uris
from tffs.defaults.deleting import delete_listed
from tffs.errors import Code, from_errno, from_status, naming
from tffs.fsspec.base import AnyPath
from tffs.fsspec.listing import Found, Listing, check_depth, ends_in_slash, is_real_directory
from tffs.ops import Stat

type Expansion = list[tuple[str, Stat | None]]
"""Names, each with its `Stat` if that came at no cost. A bucket may have one name of both kinds."""


class Expanding(Listing):
    def expand_path(
        self,
        path: AnyPath,
        recursive: bool = False,
        maxdepth: int | None = None,
        assume_literal: bool = False,
        withdirs: bool = True,
        **kwargs: Any,
    ) -> list[str]:
        found = self._expand(path, recursive, maxdepth, literal=assume_literal, withdirs=withdirs)
        if found:
            return names_in(found)
        raise self._nothing_at(path)

    def _nothing_at(self, path: AnyPath) -> OSError:
        return from_errno(errno.ENOENT, ", ".join(map(self._uri, _as_many(path))))

    def _expand(
        self,
        path: AnyPath,
        recursive: bool,
        maxdepth: int | None,
        *,
        literal: bool = False,
        enter_links: bool = True,
        withdirs: bool = True,
    ) -> Expansion:
        """What fsspec's bulk calls mean by a path, a pattern or a list of them."""
        check_depth(maxdepth)
        named: dict[str, None] = {}
        found: Found = []
        trees: list[tuple[str, int | None]] = []
        limit = self._table.concurrency
        given = [(self._strip_protocol(each), ends_in_slash(each)) for each in _as_many(path)]
        patterns = [] if literal else [each for each in given if has_magic(each[0])]
        searches = parallel.collect(lambda each: self._matches(*each, maxdepth), patterns, limit)
        matches_of = dict(zip(patterns, searches, strict=True))
        for name, has_slash in given:
            if (matches := matches_of.get((name, has_slash))) is not None:
                found += matches
                if recursive and maxdepth != 1:
                    below = [name for name, stat in matches if is_real_directory(stat)]
                    tops = below if maxdepth else _outermost(below)
                    trees += [(top, maxdepth and maxdepth - 1) for top in tops]
            elif recursive and (enter_links or not self._is_link(name)):
                trees.append((name, maxdepth))
            else:
                named[name] = None
        for tree in parallel.collect(lambda top: self._tree(*top, detail=True), trees, limit):
            found += tree
        if not (found or named):
            raise self._nothing_at(path)
        unique = {(name, stat.is_dir): stat for name, stat in found if withdirs or not stat.is_dir}
        for name, _ in unique if named else ():
            named.pop(name, None)
        return [*named.items(), *((name, stat) for (name, _), stat in unique.items())]

    def _matches(self, name: str, only_directories: bool, maxdepth: int | None) -> Found | None:
        """None if `name` is no pattern. A file called `a[1]` or `a?` is meant, rather than `a1`."""
        has_brackets, has_star = "[" in name, "*" in name
        if has_brackets and not has_star and self.exists(name):
            return None
        found = self._search(name, maxdepth, detail=True)
        if (not found and has_brackets and self.exists(name)) if has_star else name in dict(found):
            return None
        return [(name, stat) for name, stat in found if stat.is_dir or not only_directories]

    def _is_link(self, name: str) -> bool:
        stat = None if "flat_names" in self._table.traits else self._stat_if_present(name)
        return stat is not None and stat.is_link

    def rm(
        self, path: AnyPath, recursive: bool = False, maxdepth: int | None = None, **kwargs: Any
    ) -> None:
        if not is_many(path) and not has_magic(self._strip_protocol(path)) and maxdepth is None:
            delete = self._delete_tree if recursive else self._delete_one
            return delete(self._strip_protocol(path))
        if is_many(path) and not path:
            return
        if recursive and maxdepth is not None:
            return self._delete(self._expand(path, True, maxdepth, enter_links=False))
        found = self._expand(path, False, maxdepth)
        files = [name for name, stat in found if stat and not is_real_directory(stat)]
        if not recursive:
            files += [name for name, stat in found if stat is None]
        self._delete([(name, None) for name in files])
        if recursive:
            trees = _outermost(name for name, stat in found if not stat or is_real_directory(stat))
            gone = parallel.collect(self._delete_if_present, trees, self._table.concurrency)
            if not files and not any(gone):
                raise from_errno(errno.ENOENT, self._uri(trees[0]))

    def _delete_one(self, name: str) -> None:
        """In a bucket a missing file counts as deleted, as in s3fs."""
        try:
            self.rm_file(name)
        except FileNotFoundError as error:
            if "flat_names" not in self._table.traits:
                raise
            if not (hasattr(error, "bucket_exists") or self.isdir(self.split_path(name)[0])):
                raise

    def _delete_tree(self, name: str) -> None:
        uri = self._uri_prefix + name
        if not name.strip("/") or (not self._uri_prefix and name == os.getcwd()):
            cause = "refusing to delete a whole filesystem, or the working directory"
            raise from_status(Code.INVALID_ARGUMENT, cause, uri)
        with naming(uri):
            self._table.delete_recursively(uri)

    def _delete_if_present(self, name: str) -> bool:
        try:
            self._delete_tree(name)
        except FileNotFoundError:
            return False
        return True

    def _delete(
        self, found: Expansion, delete_files: Callable[[list[str]], None] | None = None
    ) -> None:
        entries = [(self._uri_prefix + name, stat) for name, stat in found]
        delete_listed(self._table, entries, delete_files or self._table.delete_files)


def names_in(found: Expansion) -> list[str]:
    return sorted({name for name, _ in found})


def is_many(path: AnyPath) -> bool:
    return isinstance(path, list | tuple | set)


def _as_many(path: AnyPath) -> Iterable[AnyPath]:
    return path if is_many(path) else [path]


def _outermost(names: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for name in sorted(names, key=lambda name: name.split("/")):
        if not kept or not uris.is_inside(name, kept[-1]):
            kept.append(name)
    return kept
