"""Which file goes where: what fsspec's copy, get, put and mv make of their arguments."""

import re
from collections.abc import Callable
from functools import cache
from glob import has_magic
from operator import itemgetter
from typing import NamedTuple

from fsspec.utils import other_paths

from tffs import parallel, uris
from tffs.defaults.aliases import resolves_links
from tffs.defaults.namesakes import one_for_each_name
from tffs.defaults.places import refuse_overlap
from tffs.fsspec.base import AnyPath
from tffs.fsspec.expanding import Expanding, Expansion, is_many, names_in
from tffs.fsspec.listing import ends_in_slash, is_real_directory
from tffs.ops import DIRECTORY, Stat


class Pair(NamedTuple):
    source: str
    target: str
    stat: Stat | None = None


class Request(NamedTuple):
    source_fs: Expanding
    source: AnyPath
    target_fs: Expanding
    target: AnyPath
    recursive: bool = False
    maxdepth: int | None = None
    is_move: bool = False
    """Then named directories are always listed: only what was copied may be deleted."""

    def as_one_pair(self) -> Pair | None:
        """The two ends, if the request names one file or one whole tree. Nothing is listed."""
        if is_many(self.source) or is_many(self.target) or self.maxdepth is not None:
            return None
        source = self.source_fs._strip_protocol(self.source)
        return None if has_magic(source) else Pair(source, self._new_name(source))

    def as_pairs(self) -> list[Pair]:
        if is_many(self.source) and is_many(self.target):
            sources = [self.source_fs._strip_protocol(source) for source in self.source]
            pairs = _by_position(sources, self._targets())
        elif is_many(self.source) and not self.source:
            return []
        else:
            pairs = self._expanded()
        unlisted = (end for pair in pairs if not pair.stat for end in pair[:2])
        if self.is_move or (self.recursive and not uris.are_apart(unlisted)):
            trees = parallel.collect(self._spelled_out, pairs, self.source_fs._table.concurrency)
            pairs = [pair for tree in trees for pair in tree]
        for source, _, stat in pairs:
            if stat and stat.is_special:
                raise ValueError(f"{source!r} is a pipe, socket or device, which may never end")
        self._refuse_clashes(pairs)
        return pairs if self._is_within_one else self._without_namesakes(pairs)

    @property
    def _is_within_one(self) -> bool:
        return self.source_fs._table is self.target_fs._table

    def _without_namesakes(self, pairs: list[Pair]) -> list[Pair]:
        known = [(source, stat) for source, _, stat in pairs if stat]
        # With a pattern or a depth, the directories themselves may not be listed.
        folders = {name[: slash.start()] for name, _ in known for slash in re.finditer("/", name)}
        known += [(name, DIRECTORY) for name, _ in known if name in folders]
        kept = one_for_each_name(known, self.source_fs._uri, self.target_fs._table)
        return [p for p in pairs if not p.stat or p.stat.is_dir == kept[p.source].is_dir]

    def _spelled_out(self, pair: Pair) -> list[Pair]:
        """A source that was only named, and all that it holds."""
        fs, (source, target, stat) = self.source_fs, pair
        if stat or (self.is_move and source == target):
            return [pair]
        stat = fs._stat(source) if self.is_move else fs._stat_if_present(source)
        if not is_real_directory(stat):
            return [pair._replace(stat=stat)]
        refuse_overlap(fs._place(source), self.target_fs._place(target))
        found = fs._tree(source, None, detail=True)
        skip, is_literal = len(source) + 1, "flat_names" in self.target_fs._table.traits
        join = uris.join if is_literal and self._is_within_one else uris.join_safely
        below = [Pair(n, join(target, n[skip:]), stat) for n, stat in found[1:]]
        return [pair._replace(stat=stat), *below]

    def _refuse_clashes(self, pairs: list[Pair]) -> None:
        """Copies run side by side, so none may overwrite what another one reads or writes."""
        origins: dict[str, str] = {}
        place = _namer(self.target_fs)
        for source, target, stat in pairs:
            other = source if stat and stat.is_dir else origins.setdefault(place(target), source)
            if other != source:
                raise ValueError(f"{other!r} and {source!r} would both become {target!r}")
        if self._is_within_one:
            for source, _, _ in pairs:
                if origins.get(place(source), source) != source:
                    raise ValueError(f"{source!r} is both a source and a target")

    def _expanded(self) -> list[Pair]:
        is_whole = is_many(self.source) or (self.recursive and self.maxdepth is None)
        found = self.source_fs._expand(
            self.source, self.recursive, self.maxdepth, withdirs=is_whole
        )
        if not (names := names_in(found)):
            return []
        targets = self._targets() if is_many(self.target) else self._below_target(found)
        target_of = {source: target for source, target, _ in _by_position(names, targets)}
        return [Pair(n, target_of[n], stat) for n, stat in sorted(found, key=itemgetter(0))]

    def _below_target(self, found: Expansion) -> list[str]:
        names, top = names_in(found), self.target_fs._strip_protocol(self.target)
        source = "" if is_many(self.source) else self.source_fs._strip_protocol(self.source)
        if source and (names[0] == source or uris.is_inside(names[0], source)):  # No pattern.
            below = self._new_name(source)
            targets = [below + name[len(source) :] for name in names]
        else:
            # In a bucket, the one match may be a file and a directory.
            is_file = any(name == names[0] and stat and not stat.is_dir for name, stat in found)
            is_one = len(names) == 1 or (
                is_file and all(uris.is_inside(n, names[0]) for n in names[1:])
            )
            targets = other_paths(names, top, is_one, flatten=is_many(self.source))
        for target in targets:
            if target != top:
                uris.join_safely(top, target[len(uris.join(top, "")) :])
        return targets

    def _new_name(self, source: str) -> str:
        """As with cp, a source goes inside a directory, unless it ends in a slash."""
        target = self.target_fs._strip_protocol(self.target)
        if ends_in_slash(self.source):
            return target
        goes_inside = ends_in_slash(self.target) or self.target_fs.isdir(target)
        return uris.join_safely(target, source.rpartition("/")[2]) if goes_inside else target

    def _targets(self) -> list[str]:
        return [self.target_fs._strip_protocol(target) for target in self.target]


def _namer(fs: Expanding) -> Callable[[str], str]:
    """One name for each file, whichever links to directories lead there."""
    if not resolves_links(fs._table):
        return str
    folder = cache(lambda name: fs._table.translate_name(fs._uri(name)))
    return lambda name: uris.join(folder(uris.parent(name)), uris.name(name))


def _by_position(sources: list[str], targets: list[str]) -> list[Pair]:
    if len(sources) != len(targets):
        raise ValueError(f"there are {len(sources)} sources but {len(targets)} targets")
    return list(map(Pair, sources, targets, strict=True))
