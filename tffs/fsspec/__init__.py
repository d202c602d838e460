"""tffs as an fsspec backend. Importing this package does not import fsspec.

`protocols` makes one class for each protocol, from the layers `base`, `listing`, `expanding`,
`content`, `copying` and `coroutines`. `startup` leads fsspec to schemes that no entry point names.
"""

import contextlib
import sys
import warnings

from tffs import registry, uris
from tffs.errors import PluginError
from tffs.fsspec import startup

PREFIX = "tffs+"
SPELLED_OUT = {"+": "_plus_", "-": "_dash_", ".": "_dot_"}
"""How a protocol is written as the name of its class."""


class UnknownProtocol(PluginError, ValueError):
    """fsspec's clients expect a ValueError of a protocol that nothing serves."""


def class_path(protocol: str) -> str:
    """The value of a protocol's entry point in the group `fsspec.specs`."""
    return "tffs.fsspec.protocols:" + protocol.translate(str.maketrans(SPELLED_OUT))


def names_of(scheme: str) -> list[str]:
    """A scheme and its aliases, such as gs and gcs."""
    return [scheme, *(alias for alias, meant in uris.ALIASES.items() if meant == scheme)]


def take_over(*schemes: str) -> None:
    """Serve these protocols and their aliases with tffs, in this process."""
    import fsspec

    from tffs.fsspec.protocols import class_of

    if not schemes:
        warnings.warn('no protocol was named, as in register_fsspec("s3", "gs")', stacklevel=2)
    for scheme in [_require(scheme) for scheme in schemes]:
        for name in names_of(scheme):
            fsspec.register_implementation(name, class_of(scheme), clobber=True)


def offer(protocol: str) -> None:
    """Make `tffs+<scheme>` known to fsspec, if some plugin serves the scheme."""
    import fsspec

    _require(protocol.removeprefix(PREFIX))
    fsspec.register_implementation(protocol, class_path(protocol), clobber=True)


def _require(scheme: str) -> str:
    scheme = uris.canonical_scheme(scheme)
    try:
        registry.provider(scheme)
    except PluginError as error:
        raise UnknownProtocol(str(error)) from None
    return scheme


def _announce(scheme: str) -> None:
    """Tell the libraries that keep a list of protocols, if they are in use."""
    protocol = PREFIX + scheme
    if hasattr(sys.modules.get("fsspec"), "register_implementation"):
        offer(protocol)
    paths = sys.modules.get("upath.registry")
    if paths and hasattr(paths, "register_implementation"):
        with contextlib.suppress(ValueError):  # It has a class, or is a name that UPath refuses.
            paths.register_implementation(protocol, "tffs.fsspec.upath.TffsPath")


registry.on_register(_announce)
startup.install()
