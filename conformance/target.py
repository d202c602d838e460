"""What is being judged, and how to start it."""

import os
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from tffs import registry, table, uris
from tffs.errors import PluginError
from tffs.ops import PROFILES, Factory

from .fence import Fenced
from .redaction import option_word


@dataclass(frozen=True)
class Target:
    """A plugin, and the place where the suite may make its folder."""

    root: uris.AnyPath
    plugin: uris.AnyPath | Factory | None = None
    """A native library or a Python plugin's class. By default, whatever serves the scheme."""
    profile: str | None = None
    """Replaces the traits that the plugin declares."""
    traits: Collection[str] = ()
    """Added to those of the plugin or the profile."""
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    round_trip: bool = False
    """Export the plugin as a C table and load that."""
    fsspec: bool = False
    """Judge the fsspec filesystem of the root's protocol."""
    seed: int = 0

    @property
    def root_uri(self) -> str:
        _, uri = uris.parse(self.root)
        if not uris.split(uri)[0]:  # A relative file:// URI comes back as a bare path too.
            return os.path.realpath(uri)
        # Right after "://", the suite's folder would be taken for a host.
        return f"{uri}/" if uri.endswith("://") else uri

    @property
    def scheme(self) -> str:
        return uris.split(self.root_uri)[0] or "file"

    @property
    def library(self) -> str | None:
        if self.plugin is None or callable(self.plugin):
            return None
        return os.path.abspath(os.fsdecode(self.plugin))

    def start(self, folder: str) -> table.Table:
        """A new instance of the plugin, which can change nothing outside `folder`."""
        if self.profile and self.profile not in PROFILES:
            known = ", ".join(PROFILES)
            raise PluginError(f"unknown profile {self.profile!r}; the profiles are {known}")
        plugin = self._make_plugin()
        declared = PROFILES[self.profile] if self.profile else getattr(plugin, "traits", ())
        traits = {*declared, *self.traits}
        if "single_process" in traits and "read_only" not in traits:
            table.build(plugin, traits).recursively_create_dir(folder)  # Such a store starts empty.
        ops = table.build(Fenced(plugin, folder), traits)
        if self.round_trip:
            from tffs import abi

            ops = table.build(Fenced(abi.round_trip(ops, self.scheme), folder), traits)
        return ops

    def _make_plugin(self) -> object:
        if self.fsspec:
            from tffs.plugins.fsspec import FsspecPlugin

            return FsspecPlugin(self.scheme, **self.options)
        if callable(self.plugin):
            return self.plugin(**self.options)
        if self.library is None:
            return registry.provider(self.scheme).factory(**self.options)
        offered = registry.offered_by(self.library)
        if self.scheme not in offered:
            raise PluginError(f"{self.library} has no scheme {self.scheme!r}, only {list(offered)}")
        return offered[self.scheme].factory(**self.options)

    def command(self, case_id: str) -> str:
        """The command line that runs one case again, without the values of secret options."""
        words = ["tffs", "conformance", self.root_uri]
        words += ["--plugin", self.library] if self.library else []
        words += ["--profile", self.profile] if self.profile else []
        for trait in self.traits:
            words += ["--trait", trait]
        for name, value in self.options.items():
            words += ["--option", option_word(name, value)]
        words += ["--round-trip"] * self.round_trip + ["--fsspec"] * self.fsspec
        words += ["--seed", str(self.seed)] if self.seed else []
        return shlex.join([*words, "--case", case_id])
