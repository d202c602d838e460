"""Give TensorFlow the schemes that it lacks. Only `register` imports TensorFlow."""

import functools
import re
import threading
from types import ModuleType
from typing import Any

from tffs import registry, uris
from tffs.errors import PluginError
from tffs.table import Table, build
from tffs.tensorflow import sources
from tffs.tensorflow.dialect import Dialect

__all__ = ["register"]

_REACHABLE = re.compile(r"[a-z][a-z0-9.]+")  # TensorFlow takes anything else for a local path.

_sources: dict[str, sources.Source] = {}
_names: dict[str, str] = {}
_lock = threading.RLock()


def register(*schemes: str, **options: Any) -> dict[str, str]:
    """Make schemes work in TensorFlow, and return the name that each one has there.

    With no arguments, that is every scheme of tffs, present and future. A named one may also be
    any installed fsspec filesystem, and may come with options. Each is offered as
    `tffs.<scheme>://`, and as `<scheme>://` unless TensorFlow already has that.
    """
    from tffs.tensorflow import host

    if options and not schemes:
        raise TypeError('options need the scheme that they are for: register("s3", ...)')
    tf = host.import_tensorflow()
    wanted = [uris.canonical_scheme(scheme.removesuffix("://")) for scheme in schemes]
    wanted = wanted or list(registry.providers())
    # All are looked up first, so that an unknown scheme registers nothing.
    found = {s: sources.find(s, options) for s in wanted if options or s not in _sources}
    with _lock:
        _sources.update(found)
        for scheme in found.keys() - _names.keys():
            names = _free_names(tf, scheme)
            dialects = {n: Dialect(n, scheme, functools.partial(_table, scheme)) for n in names}
            host.offer(tf, {name: build(dialect) for name, dialect in dialects.items()})
            _names[scheme] = scheme if scheme in names else _prefixed(scheme)
        if not schemes:
            _follow_registry()
    return {scheme: _names[scheme] for scheme in wanted}


def _table(scheme: str) -> Table:
    return _sources[scheme]()


def _prefixed(scheme: str) -> str:
    return "tffs." + re.sub(r"[+_-]", ".", scheme)


def _free_names(tf: ModuleType, scheme: str) -> list[str]:
    aliases = [alias for alias, meaning in uris.ALIASES.items() if meaning == scheme]
    taken = tf.io.gfile.get_registered_schemes()
    if _prefixed(scheme) in taken:
        raise PluginError(f"TensorFlow already has a filesystem for {_prefixed(scheme)}://")
    names = [scheme, _prefixed(scheme), *aliases]
    return [name for name in names if _REACHABLE.fullmatch(name) and name not in taken]


@functools.cache
def _follow_registry() -> None:
    registry.on_register(register)
