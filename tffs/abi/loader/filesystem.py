"""A native plugin as a Python one, with exactly the ops whose slots it fills."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

from tffs import table
from tffs.abi.loader.instance import Instance
from tffs.abi.loader.ops import NativeOps
from tffs.abi.loader.registration import Scheme
from tffs.defaults import DEFAULTS
from tffs.errors import Code, PluginError, code_of
from tffs.ops import OP_NAMES, Option

_RAW_FORMS = {"all_paths_exist": "paths_exist", "raw_children": "get_children"}
"""Other ways to call a slot, which let a test see what the op hides."""


class NativePlugin:
    """Runs the plugin's `init`, and passes it each keyword as a configuration option."""

    concurrency = 8
    traits: frozenset[str] = frozenset()

    def __init__(self, scheme: Scheme, /, **options: object) -> None:
        wanted = [Option(name, _values(value)) for name, value in options.items()]
        self._instance = Instance(scheme, self._start_again)
        self._native = NativeOps(self._instance)
        self._refused: set[str] = set()
        slots = scheme.tables.filesystem_ops
        self._ops = {
            name: self._with_fallback(name) if name in DEFAULTS else getattr(self._native, name)
            for name in OP_NAMES
            if getattr(slots, name, None)
        }
        if not self._ops:
            raise PluginError(f"{scheme.origin}: {scheme.name!r} has no op but init and cleanup")
        vars(self).update(self._ops)
        for name, slot in _RAW_FORMS.items():
            if slot in self._ops:
                setattr(self, name, getattr(self._native, name))
        try:
            self._configure(wanted)
        except (OSError, OverflowError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            names = ", ".join(options)
            raise PluginError(f"{scheme.origin}: cannot set {names}: {cause}") from error

    @property
    def is_released(self) -> bool:
        return self._instance.is_released

    def cleanup(self) -> None:
        """Release the filesystem as soon as its files are released, instead of at exit."""
        self._instance.release()

    def _configure(self, options: Sequence[Option]) -> None:
        if options:
            table.build(self).set_filesystem_configuration(options)

    def _start_again(self) -> Instance:
        twin = NativePlugin(self._instance.scheme)
        twin._configure(list(self._native.options_set.values()))
        return twin._instance

    def _with_fallback(self, name: str) -> Callable[..., Any]:
        return partial(self._call_or_default, name, getattr(self._native, name))

    def _call_or_default(self, name: str, op: Callable[..., Any], *arguments: Any) -> Any:
        """A slot that answers UNIMPLEMENTED is as good as empty, so its default takes over."""
        try:
            return op(*arguments)
        except OSError as error:
            if code_of(error) is not Code.UNIMPLEMENTED:
                raise
            self._refused.add(name)
            working = {key: op for key, op in self._ops.items() if key not in self._refused}
            if not working:
                raise
        rest = SimpleNamespace(**working, concurrency=self.concurrency)
        return getattr(table.build(rest, self.traits), name)(*arguments)


class NativeFactory:
    """Makes a scheme's plugins. All calls without options share one.

    TensorFlow runs `init` once for a scheme, and plugins count on it: tensorflow-io's s3 crashes
    when a second filesystem is cleaned up.
    """

    def __init__(self, scheme: Scheme) -> None:
        self._scheme = scheme
        self._shared: NativePlugin | None = None

    def __call__(self, /, **options: object) -> NativePlugin:
        if options:
            return NativePlugin(self._scheme, **options)
        if self._shared is None or self._shared.is_released:
            self._shared = NativePlugin(self._scheme)
        return self._shared


def _values(value: object) -> list[Any]:
    values = value if isinstance(value, list | tuple) else [value]
    return [os.fsencode(item) if isinstance(item, str | os.PathLike) else item for item in values]
