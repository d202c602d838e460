"""Which file goes where: what fsspec's copy, get, put and mv make of their arguments."""

from glob import has_magic
from operator import itemgetter
from typing import NamedTuple

from fsspec.utils import other_paths

from tffs import uris
from tffs.defaults.namesakes import one_for_each_name
from tffs.fsspec.base import AnyPath
from tffs.fsspec.expanding import Expanding, is_many, names_in
from tffs.fsspec.listing import ends_in_slash
from tffs.ops import Stat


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
        self._refuse_clashes(pairs)
        return pairs

    def _refuse_clashes(self, pairs: list[Pair]) -> None:
        """Copies run side by side, so none may overwrite what another one reads or writes."""
        origins: dict[str, str] = {}
        for source, target, stat in pairs:
            if not (stat and stat.is_dir) and origins.setdefault(target, source) != source:
                raise ValueError(f"{origins[target]!r} and {source!r} would both become {target!r}")
        if self.source_fs._table is self.target_fs._table:
            for source, _, _ in pairs:
                if origins.get(source, source) != source:
                    raise ValueError(f"{source!r} is both a source and a target")

    def _expanded(self) -> list[Pair]:
        is_whole = is_many(self.source) or (self.recursive and self.maxdepth is None)
        expand = self.source_fs._expand
        found = expand(self.source, self.recursive, self.maxdepth, withdirs=is_whole)
        if not (names := names_in(found)):
            return []
        for name, stat in found:
            if stat and stat.is_special:
                raise ValueError(f"{name!r} is a pipe, socket or device, which may never end")
        targets = self._targets() if is_many(self.target) else self._below_target(names)
        target_of = {source: target for source, target, _ in _by_position(names, targets)}
        if self.source_fs._table is not self.target_fs._table:
            known = [(name, stat) for name, stat in found if stat]
            kept = one_for_each_name(known, self.source_fs._uri, self.target_fs._table)
            found = [(name, kept.get(name)) for name in names]
        return [Pair(n, target_of[n], stat) for n, stat in sorted(found, key=itemgetter(0))]

    def _below_target(self, names: list[str]) -> list[str]:
        top = self.target_fs._strip_protocol(self.target)
        source = "" if is_many(self.source) else self.source_fs._strip_protocol(self.source)
        if source and (names[0] == source or uris.is_inside(names[0], source)):  # No pattern.
            below = self._new_name(source)
            targets = [below + name[len(source) :] for name in names]
        else:
            targets = other_paths(names, top, len(names) == 1, flatten=is_many(self.source))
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


def _by_position(sources: list[str], targets: list[str]) -> list[Pair]:
    if len(sources) != len(targets):
        raise ValueError(f"there are {len(sources)} sources but {len(targets)} targets")
    return list(map(Pair, sources, targets, strict=True))
