"""Listing and searching."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any

from tffs import parallel, patterns, uris
from tffs.defaults import listing
from tffs.defaults.metadata import is_absence
from tffs.defaults.survey import Survey
from tffs.defaults.walking import Lookahead
from tffs.errors import naming
from tffs.fsspec.base import AnyPath, Base, refuse_versions
from tffs.fsspec.info import Info, describe
from tffs.ops import DIRECTORY, Stat
from tffs.patterns import ANY_DEPTH, Level

type Found = list[tuple[str, Stat]]

_by_name = itemgetter(0)
_ANY_NAME = Level("", bool)
_DEEPEST = 512  # A key has at most 1,024 bytes.


class Listing(Base):
    def ls(self, path: AnyPath, detail: bool = False, **kwargs: Any) -> list[Any]:
        name = self._strip_protocol(path)
        refuse_versions(kwargs, name)
        found = self._entries(name, 1, detail, kwargs.get("prefix", ""))
        if found is None:
            found = [(name, self._stat(name))]
        if not detail:
            return sorted([name for name, _ in found])
        return [describe(name, stat) for name, stat in sorted(found, key=_by_name)]

    def find(
        self,
        path: AnyPath,
        maxdepth: int | None = None,
        withdirs: bool = False,
        detail: bool = False,
        **kwargs: Any,
    ) -> Any:
        name = self._strip_protocol(path)
        refuse_versions(kwargs, name)
        found = self._tree(name, maxdepth, detail, kwargs.get("prefix", ""))
        if withdirs and detail and self._needs_parents and found and found[0][1] is DIRECTORY:
            found[0] = name, self._stat(name)
        return _report(found, withdirs, detail)

    def glob(self, path: AnyPath, maxdepth: int | None = None, **kwargs: Any) -> Any:
        detail, withdirs = kwargs.get("detail", False), kwargs.get("withdirs", True)
        needs_only_names = withdirs and not detail and not ends_in_slash(path)
        found = self._search(
            self._strip_protocol(path), maxdepth, None if needs_only_names else detail
        )
        if ends_in_slash(path):
            found = [(name, stat) for name, stat in found if stat.is_dir]
        return _report(found, withdirs, detail)

    def du(
        self,
        path: AnyPath,
        total: bool = True,
        maxdepth: int | None = None,
        withdirs: bool = False,
        **kwargs: Any,
    ) -> int | dict[str, int]:
        found = self._tree(self._strip_protocol(path), maxdepth, detail=True)
        sizes = {name: stat.size for name, stat in found if withdirs or not stat.is_dir}
        return sum(sizes.values()) if total else dict(sorted(sizes.items()))

    def walk(
        self,
        path: AnyPath,
        maxdepth: int | None = None,
        topdown: bool = True,
        on_error: str | Callable[[OSError], object] | None = None,
        detail: bool = False,
        **kwargs: Any,
    ) -> Iterator[tuple[str, Any, Any]]:
        """Unless `on_error` says otherwise, only a directory that is absent is left out."""
        check_depth(maxdepth)
        pending: list[tuple[str, int, Any]] = [(self._strip_protocol(path), 1, None)]
        ahead = Lookahead(self._table, partial(self.ls, detail=True))
        while pending:
            top, depth, postponed = pending.pop()
            if postponed:
                yield postponed
                continue
            try:
                infos = ahead.listing(
                    top, (name for name, _, step in reversed(pending) if not step)
                )
            except OSError as error:
                if on_error == "raise" or (on_error is None and not is_absence(error)):
                    raise
                if callable(on_error):
                    on_error(error)
                continue
            skip = len(_as_prefix(top))
            below = {i["name"][skip:]: i for i in infos if i["type"] == "directory"}
            files = {i["name"][skip:]: i for i in infos if i["type"] != "directory"}
            step = (top, dict(below), files) if detail else (top, list(below), list(files))
            if topdown:
                yield step
            else:
                pending.append((top, depth, step))
            if depth != maxdepth:
                kept = [below[name] for name in reversed(step[1])]
                pending += [(i["name"], depth + 1, None) for i in kept if not i["islink"]]

    def _entries(
        self, name: str, maxdepth: int | None, detail: bool, prefix: str = ""
    ) -> Found | None:
        """What is below a directory, or None if `name` is no directory."""
        base, uri = _as_prefix(name), self._uri_prefix + name
        first, slash, _ = prefix.partition("/")
        with naming(uri):
            try:
                scan = self._table.scan(uri, recursive=not maxdepth, prefix=first, detail=detail)
                found = [(base + child, stat) for child, stat in scan]
            except OSError as error:
                if is_absence(error):
                    return None
                raise
            if maxdepth and maxdepth > 1:
                found = self._deepened(found, name, first, maxdepth, detail)
        return [entry for entry in found if entry[0].startswith(base + prefix)] if slash else found

    def _deepened(self, found: Found, top: str, prefix: str, maxdepth: int, detail: bool) -> Found:
        """`found`, which is all in `top` that starts with `prefix`, and the levels below it."""
        folders = [Level(prefix, bool), *[_ANY_NAME] * min(maxdepth - 2, _DEEPEST)]
        level, survey = found, Survey(self._table, self._uri_prefix + top, folders, detail)
        for _ in range(1, maxdepth):
            directories = [name for name, stat in level if is_real_directory(stat)]
            if not directories:
                break
            if (tree := survey.instead_of(len(directories))) is not None:
                return [(_as_prefix(top) + n, stat) for n, stat in tree if n.count("/") < maxdepth]
            step = partial(self._entries, maxdepth=1, detail=detail)
            batches = parallel.collect(step, directories, self._table.concurrency)
            level = [entry for batch in batches for entry in batch or ()]
            found += level
        return found

    def _tree(self, name: str, maxdepth: int | None, detail: bool, prefix: str = "") -> Found:
        """`name` and all below it."""
        check_depth(maxdepth)
        found = self._entries(name, maxdepth, detail, prefix)
        if found is None:
            stat = self._stat_if_present(name)
            return [(name, stat)] if stat else []
        return [(name, DIRECTORY), *found] if name else found

    def _search(self, pattern: str, maxdepth: int | None, detail: bool | None) -> Found:
        check_depth(maxdepth)
        start, levels = patterns.parse(self._uri_prefix + pattern, recursive=True, escapes=False)
        search = partial(listing.search, self._table, start, detail=detail)
        with naming(self._uri_prefix + pattern):
            if levels and levels[-1] is ANY_DEPTH:  # `a/**` is the directory `a`, and all in it.
                found = search([*levels, _ANY_NAME])
                above = list(levels)
                while above and above[-1] is ANY_DEPTH:
                    above.pop()
                is_known = found and not above and not (detail and self._needs_parents)
                tops = [(start, DIRECTORY)] if is_known else search(above, detail=bool(detail))
                below = {uri for uri, stat in found if stat.is_dir}
                found = [top for top in tops if top[1].is_dir and top[0] not in below] + found
            else:
                found = search(levels)
        if maxdepth and ANY_DEPTH in levels:
            slashes = uris.join(start, "").count("/") + levels.index(ANY_DEPTH) + maxdepth
            found = [(uri, stat) for uri, stat in found if uri.count("/") < slashes]
        skip = len(self._uri_prefix)
        return [(uri[skip:], stat) for uri, stat in found if uri[skip:]] if skip else found


def ends_in_slash(path: AnyPath) -> bool:
    return isinstance(path, str) and path.endswith("/")


def is_real_directory(stat: Stat | None) -> bool:
    return stat is not None and stat.is_dir and not stat.is_link


def _report(found: Found, withdirs: bool, detail: bool) -> list[str] | dict[str, Info]:
    if not detail:
        return sorted([name for name, stat in found if withdirs or not stat.is_dir])
    stats = {name: stat for name, stat in found if stat.is_dir} if withdirs else {}
    # In a bucket, one name may be both. The file matters more.
    stats.update([entry for entry in found if not entry[1].is_dir])
    return {name: describe(name, stats[name]) for name in sorted(stats)}


def _as_prefix(name: str) -> str:
    return uris.join(name, "") if name else ""


def check_depth(maxdepth: int | None) -> None:
    if maxdepth is not None and maxdepth < 1:
        raise ValueError("maxdepth must be at least 1")
