"""TF_FilesystemOps has changed shape without a new version number. Only its size tells."""

from tffs.abi._native import ffi

TABLES = tuple(name for name, _ in ffi.typeof("tffs_Tables").fields)
"""The four tables, by their names in TF_FilesystemPluginOps."""

_CURRENT = ffi.sizeof("TF_FilesystemOps")
_COMMON = ffi.offsetof("TF_FilesystemOps", "get_filesystem_configuration")
_TRANSACTIONS = 6 * ffi.sizeof("void *")


def to_current(table: bytes) -> bytes:
    """A plugin's table in the header's layout. Of an unknown one, only the start is trusted."""
    if len(table) == _CURRENT:
        return table
    if len(table) == _CURRENT + _TRANSACTIONS:
        return table[:_COMMON] + table[_COMMON + _TRANSACTIONS :]
    return table[:_COMMON]


def for_any_host(table: bytes) -> bytes:
    """A table with the configuration slots in both places.

    Newer hosts cut off the second set. Older ones take the first for transaction slots, which
    they never call.
    """
    return table.ljust(_COMMON + _TRANSACTIONS, b"\0") + table[_COMMON:]
