"""Which plugin serves which scheme. Nothing is imported or loaded until its scheme is used.

No foreign code runs under the registry's lock: an import that waits for it while another thread
waits for that import would never end.
"""

import contextlib
import importlib
import os
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from tffs import uris
from tffs.errors import PluginError

if TYPE_CHECKING:
    from tffs.discovery import Source
    from tffs.ops import Factory
    from tffs.table import Table

MAX_CACHED_TABLES = 128


class Provider(NamedTuple):
    factory: Factory
    origin: str
    """Where the plugin comes from, for people."""
    library: str | None = None
    is_registered: bool = False
    """Whether it came from `register`, so that no other process could find it."""


class _Scheme:
    """A provider and the tables that it has made."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.default: Table | None = None
        self.lock = threading.RLock()
        self._with_options: dict[Hashable, Table] = {}

    def table(self, options: Mapping[str, Any] | None) -> Table:
        from tffs.table import build  # It brings all the defaults, which `import tffs` can spare.

        with self.lock:
            if not options:
                self.default = self.default or build(self.provider.factory())
                return self.default
            key = _frozen(options)
            if key not in self._with_options:
                self._with_options[key] = build(self.provider.factory(**options))
                if len(self._with_options) > MAX_CACHED_TABLES:
                    del self._with_options[next(iter(self._with_options))]
            return self._with_options[key]


def _imported(location: str, extra: str | None) -> Factory:
    module, name = location.split(":")
    try:
        factory: Factory = getattr(importlib.import_module(f"tffs.plugins.{module}"), name)
    except ImportError as error:
        advice = f"install tffs with its extra: tffs[{extra}]"
        raise PluginError(f"the {module} plugin needs {error.name}; {advice}") from error
    return factory


def _built_in(scheme: str, /, **options: Any) -> object:
    return _imported(*_BUILT_IN[scheme])(**options)


def import_if_built_in(scheme: str) -> None:
    """For a process that is about to fork many times. An SDK takes long to import."""
    if scheme in _BUILT_IN:
        with contextlib.suppress(PluginError):  # Whoever uses the scheme is told.
            _imported(*_BUILT_IN[scheme])


_BUILT_IN = {
    "file": ("local:LocalPlugin", None),
    "memory": ("memory:MemoryPlugin", None),
    "s3": ("s3:S3Plugin", "s3"),
    "gs": ("gcs:GcsPlugin", "gcs"),
}
_schemes = {name: _Scheme(Provider(partial(_built_in, name), "built in")) for name in _BUILT_IN}
_failures: dict[str, str] = {}
_tried: set[str] = set()
_loading: set[tuple[str, int]] = set()
_listeners: list[Callable[[str], object]] = []
_lock = threading.RLock()


def table(scheme: str, options: Mapping[str, Any] | None = None) -> Table:
    """The table for a scheme. Equal options share one, and so its connections."""
    served = _schemes.get(scheme or "file") or _find(scheme)
    return (not options and served.default) or served.table(options)


def provider(scheme: str) -> Provider:
    return _find(scheme).provider


def providers() -> dict[str, Provider]:
    """Every scheme, with all installed plugins loaded."""
    _discover(None)
    return {scheme: _schemes[scheme].provider for scheme in sorted(_schemes)}


def failures() -> dict[str, str]:
    """Why each entry point, or library in TFFS_PLUGINS, that failed to load did so."""
    _discover(None)
    return dict(_failures)


def register(scheme: str, factory: Callable[..., object], *, replace: bool = False) -> None:
    """Serve `scheme` with the plugins that `factory` makes."""
    origin = f"{getattr(factory, '__module__', '')}.{getattr(factory, '__name__', 'factory')}"
    _add({uris.canonical_scheme(scheme): Provider(factory, origin, is_registered=True)}, replace)


def load_plugin(
    path: uris.AnyPath, schemes: Iterable[str] | None = None, replace: bool = False
) -> list[str]:
    """Load a native plugin and register all its schemes, or those named. Returns them."""
    offered = offered_by(path)
    wanted = [schemes] if isinstance(schemes, str) else offered if schemes is None else schemes
    names = [uris.canonical_scheme(name) or "file" for name in wanted]
    if absent := [name for name in names if name not in offered]:
        raise PluginError(f"{os.fsdecode(path)} has no scheme {absent[0]!r}, only {list(offered)}")
    _add({name: offered[name] for name in names}, replace)
    return names


def take_over(library: uris.AnyPath, paths: Iterable[str]) -> list[str]:
    """Serve from a library those of its schemes that `paths` name. Returns them."""
    named = {uris.parse(path)[0] or "file" for path in paths}
    return load_plugin(library, [s for s in offered_by(library) if s in named], replace=True)


def offered_by(path: uris.AnyPath) -> dict[str, Provider]:
    """The schemes of a native library, without registering them."""
    from tffs import abi

    library = os.path.abspath(os.path.expanduser(os.fsdecode(path)))
    factories = abi.load(library).items()
    return {uris.canonical_scheme(s) or "file": Provider(f, library, library) for s, f in factories}


def library_of(scheme: str) -> str | None:
    return provider(scheme).library


def factory_of(scheme: str) -> Factory | None:
    """A registered plugin's class, if a pickle can name it."""
    found = provider(scheme)
    has_name = "<" not in getattr(found.factory, "__qualname__", "<")
    return found.factory if found.is_registered and has_name else None


def restore(scheme: str, library: str | None, factory: Factory | None = None) -> None:
    """Make a scheme mean here what it meant in the process that pickled it."""
    scheme = scheme or "file"
    if library:
        load_plugin(library, [scheme], replace=True)
    elif factory and not (scheme in _schemes and _schemes[scheme].provider.is_registered):
        register(scheme, factory, replace=True)


def on_register(listener: Callable[[str], object]) -> None:
    """Call `listener(scheme)` for each scheme that is added from now on."""
    _listeners.append(listener)


def _find(scheme: str) -> _Scheme:
    scheme = scheme or "file"
    if scheme not in _schemes:
        _discover(scheme)
    if scheme in _schemes:
        return _schemes[scheme]
    if scheme in _failures:
        raise PluginError(_failures[scheme])
    known = ", ".join(sorted(_schemes))
    broken = "".join(f"; {reason}" for reason in list(_failures.values()))
    raise PluginError(f"unknown scheme {scheme!r}; the known schemes are {known}{broken}")


def _add(offered: Mapping[str, Provider], replace: bool) -> None:
    """Register all that is offered, or raise and register none of it."""
    new = {scheme: _Scheme(offered[scheme]) for scheme in _admit(offered, replace)}
    for served in new.values():
        if served.provider.library:  # Its init may fail, which must come before registering.
            served.table(None)
    with _lock:
        new = {scheme: new[scheme] for scheme in _admit(offered, replace) if scheme in new}
        _schemes.update(new)
    for scheme in new:
        for listener in _listeners:
            listener(scheme)


def _admit(offered: Mapping[str, Provider], replace: bool) -> list[str]:
    """The schemes that the offer would change. Offering the same again changes nothing."""
    changed = [scheme for scheme, source in offered.items() if not _serves(source, scheme)]
    for scheme in changed:
        origin = offered[scheme].origin
        if not uris.SCHEME.fullmatch(scheme):
            raise PluginError(f"{origin}: {scheme!r} cannot be a URI scheme")
        if not callable(offered[scheme].factory):
            raise PluginError(f"{origin}: the scheme {scheme!r} needs a class, not an instance")
        if scheme in _schemes and not replace:
            raise PluginError(
                f"{origin}: the scheme {scheme!r} is taken ({_schemes[scheme].provider.origin});"
                " pass replace=True to take it over, or name only the schemes that you want"
            )
    return changed


def _serves(source: Provider, scheme: str) -> bool:
    if scheme not in _schemes or source.is_registered:
        return False
    now = _schemes[scheme].provider
    return now.library == source.library if source.library else now.origin == source.origin


def _discover(scheme: str | None) -> None:
    """Load installed plugins until one serves `scheme`, starting with the likeliest."""
    from tffs import discovery

    sources = discovery.sources(likeliest=scheme)
    for source in sources:
        if scheme in _schemes:
            return
        attempt = source.origin, threading.get_ident()
        if source.origin in _tried or attempt in _loading:  # A plugin may use tffs as it loads.
            continue
        _loading.add(attempt)
        try:
            _install(source, {other.name for other in sources} - {source.name})
        except (Exception, SystemExit) as error:
            reason = f"{type(error).__name__}: {error}"
            _failures[source.name] = f"{source.origin} failed to load: {reason}"
        finally:
            _loading.remove(attempt)
        _tried.add(source.origin)


def _install(source: Source, reserved: set[str]) -> None:
    """Give a source the schemes that are free, and that no other entry point is named after."""
    factories, libraries = source.load()
    found = {uris.canonical_scheme(s): Provider(f, source.origin) for s, f in factories.items()}
    for library in libraries:
        found |= offered_by(library)
    taken = reserved.union(_schemes)
    free = {s: offer for s, offer in found.items() if s not in taken or _serves(offer, s)}
    if not free:
        raise PluginError(f"its schemes are taken: {', '.join(found)}")
    _add(free, replace=False)


def _frozen(value: object) -> Hashable:
    """A key that is equal for equal options. What may change unseen is equal to nothing."""
    if isinstance(value, Mapping):
        return frozenset((key, _frozen(item)) for key, item in value.items())
    if isinstance(value, list | tuple | set):
        return type(value), tuple(map(_frozen, value))
    try:
        hash(value)
    except TypeError:
        return object()
    return type(value), value


def _renew_locks() -> None:
    global _lock
    _lock = threading.RLock()
    for served in _schemes.values():
        served.lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)
