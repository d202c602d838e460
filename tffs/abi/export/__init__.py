"""Any ops table as a C plugin, for TensorFlow or another host to load."""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from functools import partial

from tffs.abi import _native, callbacks, layouts
from tffs.abi._native import ffi, lib
from tffs.abi.export import objects, slots
from tffs.abi.values import CData, encode
from tffs.ops import OP_NAMES
from tffs.table import Table, origin

_INIT = ffi.typeof(lib.tffs_gated.filesystem_ops.init)

_offers = threading.local()
_inits: list[CData] = []


@contextlib.contextmanager
def offering(
    tables: Mapping[str, Table], set_status: int, *, as_written: bool = False
) -> Iterator[str]:
    """The path of a library whose TF_InitPlugin, called in this block, offers these schemes.

    `set_status` is the address of the host's TF_SetStatus, since only a host can set its own
    statuses. What the host loads keeps working after the block, until Python exits. Ops get
    URIs in their usual form, or with `as_written` exactly as the host gives them.
    """
    host = ffi.cast("tffs_SetStatus", set_status)
    if not host:
        raise ValueError("the address of TF_SetStatus is null")
    _offers.current = [
        (encode(name), _tables_for(slots.Exported(table, as_written), host))
        for name, table in tables.items()
    ]
    try:
        yield _native.__file__
    finally:
        del _offers.current


def _tables_for(exported: slots.Exported, set_status: CData) -> CData:
    tables = ffi.new("tffs_Tables *", lib.tffs_gated)
    for name in OP_NAMES:
        if hasattr(tables.filesystem_ops, name) and origin(exported.table, name) == "missing":
            setattr(tables.filesystem_ops, name, ffi.NULL)
    _inits.append(callbacks.callback(_INIT, partial(_init, exported, set_status), has_status=False))
    tables.filesystem_ops.init = _inits[-1]
    return tables


def _init(exported: slots.Exported, set_status: CData, filesystem: CData, status: CData) -> None:
    """The one slot that the host calls directly, so the status is the host's own."""
    set_status(status, lib.TF_CANCELLED, b"the call was interrupted")
    filesystem.plugin_filesystem = objects.hand_out(exported, set_status)
    set_status(status, lib.TF_OK, b"")


def _init_plugin(info: CData) -> None:
    offers = getattr(_offers, "current", [])
    schemes = ffi.new("TF_FilesystemPluginOps[]", len(offers))
    for scheme, (name, tables) in zip(schemes, offers, strict=True):
        scheme.scheme = slots.give(ffi.new("char[]", name))
        for kind in layouts.TABLES:
            data = ffi.buffer(ffi.addressof(tables, kind))[:]
            if kind == "filesystem_ops":
                data = layouts.for_any_host(data)
            setattr(scheme, kind, lib.tffs_copy(data, len(data)))
            setattr(scheme, f"{kind}_size", len(data))
            for number in ("abi", "api"):
                setattr(scheme, f"{kind}_{number}", getattr(lib, f"TF_{kind}_{number}".upper()))
    info.ops, info.num_schemes = slots.give(schemes), len(offers)


callbacks.install(lib, "tffs_python_init_plugin", _init_plugin)
