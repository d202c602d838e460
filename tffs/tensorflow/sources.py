"""Finding the ops table behind a scheme: a tffs plugin, or else an fsspec filesystem."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from tffs import registry
from tffs.errors import Code, PluginError, from_status
from tffs.table import Table, build

type Source = Callable[[], Table]


def find(scheme: str, options: Mapping[str, Any]) -> Source:
    """Raises PluginError for a scheme that nothing serves. No SDK is started until first use."""
    try:
        registry.provider(scheme)
    except PluginError as unknown:
        table = _from_fsspec(scheme, options, unknown)
        return lambda: table
    return partial(_from_registry, scheme, options)


def _from_registry(scheme: str, options: Mapping[str, Any]) -> Table:
    try:
        return registry.table(scheme, options)
    except PluginError as error:
        raise from_status(Code.UNIMPLEMENTED, str(error)) from error


def _from_fsspec(scheme: str, options: Mapping[str, Any], unknown: PluginError) -> Table:
    from tffs.plugins.fsspec import FsspecPlugin

    try:
        return build(FsspecPlugin(scheme, **options))
    except ValueError:
        raise PluginError(f"{unknown}; fsspec does not know it either") from None
    except ImportError as error:
        raise PluginError(f"fsspec cannot serve {scheme}://: {error}") from error
