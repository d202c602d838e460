"""One listing of a whole tree, in place of one for each of its many small directories."""

from collections.abc import Sequence

from tffs import patterns, uris
from tffs.defaults.declare import FullOps
from tffs.defaults.metadata import is_absence
from tffs.ops import Stat
from tffs.patterns import Level

MANY_DIRECTORIES = 200
"""With fewer, a survey that is given up would cost too much of what one can save."""
_DIRECTORIES_ON_TRUST = 25
_SAMPLE, _LENIENCE = 500, 3
"""After so many names, giving up wastes them all, so the tree may be that many times thicker."""


class Survey:
    """For a search that goes down from `uri` by levels. It is tried once."""

    def __init__(self, ops: FullOps, uri: str, folders: Sequence[Level], detail: bool) -> None:
        """`folders` says which directories the search would list, level by level."""
        self._ops, self._uri, self._folders, self._detail = ops, uri, folders, detail
        self._is_spent = False

    def instead_of(self, listings: int) -> list[tuple[str, Stat]] | None:
        """All that is in the tree, or None if it is better to make that many listings."""
        if self._is_spent or listings < MANY_DIRECTORIES or not self._ops.names_per_request:
            return None
        if not uris.split(self._uri)[1].strip("/"):  # No one listing spans buckets.
            return None
        self._is_spent = True
        try:
            return self._while_thin()
        except OSError as error:
            if is_absence(error) or isinstance(error, PermissionError):  # It may allow only levels.
                return None
            raise

    def _while_thin(self) -> list[tuple[str, Stat]] | None:
        """Each listing that is spared pays for some more names."""
        ops, folders = self._ops, self._folders
        found, spared = [], _DIRECTORIES_ON_TRUST
        entries = ops.scan(self._uri, recursive=True, prefix=folders[0].prefix, detail=self._detail)
        for name, stat in entries:
            found.append((name, stat))
            parts = name.split("/")
            spared += stat.is_dir and patterns.matches(folders[: len(parts)], parts)
            room = spared * ops.names_per_request * (_LENIENCE if len(found) > _SAMPLE else 1)
            if len(found) > room or "" in parts:  # Levels have their own way with `a//b`.
                return None
        return found
