"""What TF_InitPlugin hands over: copied, checked as TensorFlow checks it, and freed."""

from typing import NamedTuple

from tffs.abi import layouts
from tffs.abi._native import ffi, lib
from tffs.abi.callbacks import log
from tffs.abi.values import CData, decode
from tffs.errors import PluginError

_REQUIRED = {
    "filesystem_ops": ["init", "cleanup"],
    "random_access_file_ops": ["cleanup"],
    "writable_file_ops": ["cleanup"],
    "read_only_memory_region_ops": ["cleanup", "data", "length"],
}
_TABLE_BEHIND = {
    "new_random_access_file": "random_access_file_ops",
    "new_writable_file": "writable_file_ops",
    "new_appendable_file": "writable_file_ops",
    "new_read_only_memory_region_from_file": "read_only_memory_region_ops",
}


class Scheme(NamedTuple):
    name: str
    origin: str
    tables: CData
    """A tffs_Tables. What the plugin lacks is null."""
    free: CData


def read_schemes(info: CData, origin: str) -> list[Scheme]:
    """All of a library's schemes. One bad scheme fails them all."""
    for function in ("plugin_memory_allocate", "plugin_memory_free"):
        if not getattr(info, function):
            raise PluginError(f"TF_InitPlugin did not set {function}")
    offers = list(info.ops[0 : info.num_schemes]) if info.ops else []
    try:
        schemes = [_read_scheme(offer, origin, info.plugin_memory_free) for offer in offers]
    finally:
        parts = [getattr(offer, part) for offer in offers for part in ("scheme", *layouts.TABLES)]
        for pointer in filter(None, dict.fromkeys([*parts, info.ops])):
            info.plugin_memory_free(pointer)
    names = [scheme.name for scheme in schemes]
    if not names:
        raise PluginError("TF_InitPlugin offers no scheme")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise PluginError(f"it offers the scheme {repeated[0]!r} twice")
    return schemes


def _read_scheme(offer: CData, origin: str, free: CData) -> Scheme:
    if not offer.scheme:
        raise PluginError("the name of a scheme is null")
    name = decode(offer.scheme)
    if not offer.filesystem_ops:
        raise PluginError(f"the scheme {name!r} lacks the required table filesystem_ops")
    tables = ffi.new("tffs_Tables *")
    for table in layouts.TABLES:
        if getattr(offer, table):
            _check_version(offer, table, name)
            _copy_table(offer, table, ffi.addressof(tables, table))
            for op in _REQUIRED[table]:
                if not getattr(getattr(tables, table), op):
                    raise PluginError(f"the scheme {name!r} lacks the required op {table}.{op}")
    for op, table in _TABLE_BEHIND.items():
        if getattr(tables.filesystem_ops, op) and not getattr(offer, table):
            raise PluginError(f"the scheme {name!r} has {op} but lacks the table {table}")
    return Scheme(name, origin, tables, free)


def _check_version(offer: CData, table: str, scheme: str) -> None:
    for number in ("ABI", "API"):
        theirs = getattr(offer, f"{table}_{number.lower()}")
        ours = getattr(lib, f"TF_{table.upper()}_{number}")
        if theirs != ours:
            cause = f"{table} of the scheme {scheme!r} has {number} number {theirs}, not {ours}"
            if number == "ABI":
                raise PluginError(cause)
            log.warning("%s", cause)


def _copy_table(offer: CData, table: str, target: CData) -> None:
    size = getattr(offer, f"{table}_size")
    # Whole slots only, and no further than any layout reaches.
    size = min(size - size % ffi.sizeof("void *"), ffi.sizeof("tffs_Tables"))
    slots = ffi.buffer(getattr(offer, table), size)[:]
    if table == "filesystem_ops":
        slots = layouts.to_current(slots)
    ffi.memmove(target, slots, min(len(slots), ffi.sizeof(target[0])))
