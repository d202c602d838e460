"""TensorFlow's C ABI in both directions: `loader` brings tables in, and `export` offers them."""

from tffs.abi.loader import load, start_library
from tffs.table import Table

__all__ = ["load", "round_trip"]


def round_trip(table: Table, scheme: str) -> object:
    """A plugin that reaches `table` through C: exported, then loaded like any native plugin."""
    from tffs.abi import export, host

    with export.offering({scheme: table}, host.address_of("TF_SetStatus")) as library:
        plugin = start_library(host.open_library(library), library)[scheme]()
    plugin.traits = table.traits  # The C table has no place for them.
    return plugin
