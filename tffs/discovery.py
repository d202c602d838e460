"""Finding plugins that the program never named: entry points, and TFFS_PLUGINS.

An entry point in the group `tffs` is named after its scheme, and points at a module that
implements one of the hooks below.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import metadata
from typing import NamedTuple

import pluggy

from tffs.errors import PluginError
from tffs.ops import Factory
from tffs.uris import AnyPath

hookspec = pluggy.HookspecMarker("tffs")
hookimpl = pluggy.HookimplMarker("tffs")

type Offer = tuple[dict[str, Factory], list[AnyPath]]
"""Python plugins by scheme, and native libraries."""


class Hooks:
    @hookspec
    def tffs_filesystems(self) -> Mapping[str, Factory] | None:
        """Python plugins: each scheme with its class."""

    @hookspec
    def tffs_libraries(self) -> Sequence[AnyPath] | None:
        """Native plugins: the path of each library."""


class Source(NamedTuple):
    name: str
    origin: str
    load: Callable[[], Offer]


def sources(likeliest: str | None) -> list[Source]:
    """Every place that may hold a plugin, with the entry point named `likeliest` first."""
    paths = filter(None, os.environ.get("TFFS_PLUGINS", "").split(os.pathsep))
    found = [Source(path, f"{path} (TFFS_PLUGINS)", partial(_library, path)) for path in paths]
    for point in metadata.entry_points(group="tffs"):
        origin = f"entry point {point.name} = {point.value}"
        found.append(Source(point.name, origin, partial(_ask, point)))
    return sorted(found, key=lambda source: source.name != likeliest)


def _library(path: str) -> Offer:
    return {}, [path]


def _ask(point: metadata.EntryPoint) -> Offer:
    # One manager for each entry point, so that a broken one cannot fail another's call.
    manager = pluggy.PluginManager("tffs")
    manager.add_hookspecs(Hooks)
    manager.register(point.load(), point.name)
    manager.check_pending()
    factories = {s: f for offer in manager.hook.tffs_filesystems() for s, f in offer.items()}
    libraries = [path for offer in manager.hook.tffs_libraries() for path in offer]
    if not factories and not libraries:
        raise PluginError("it has no tffs_filesystems or tffs_libraries marked @tffs.hookimpl")
    return factories, libraries
