"""Trees of files as plain data: what a case starts from, and what it expects to find."""

import posixpath
import random
from collections.abc import Mapping
from enum import Enum


class Kind(Enum):
    DIR = "a directory"
    OPEN = "an empty file whose writer is still open"


DIR, OPEN = Kind.DIR, Kind.OPEN

type Tree = Mapping[str, bytes | int | Kind]
"""Relative paths and what is at each. A number stands for `noise` of that size."""

KiB, MiB, GiB = 1 << 10, 1 << 20, 1 << 30


def noise(size: int, seed: int = 0) -> bytes:
    """Bytes with no period, so that a piece out of place never looks right."""
    return random.Random(f"{size} {seed}").randbytes(size)


def spelled_out(tree: Tree) -> dict[str, bytes | Kind]:
    """`tree` with its contents made and every directory named, parents first."""
    full: dict[str, bytes | Kind] = {}
    for path, entry in tree.items():
        full |= dict.fromkeys(ancestors(path), DIR)
        full[path] = noise(entry) if isinstance(entry, int) else entry
    return full


def ancestors(path: str) -> list[str]:
    """The directories above a relative path, from the top down."""
    return [path[:index] for index, character in enumerate(path) if character == "/"]


def children(tree: Tree, directory: str) -> list[str]:
    return sorted(posixpath.basename(p) for p in tree if posixpath.dirname(p) == directory)
