"""The Python objects that a host holds: filesystems, open files and memory regions."""

import ctypes
import itertools
import os
from typing import Any

from tffs.abi import callbacks, shutdown
from tffs.abi._native import ffi, lib
from tffs.abi.values import CData

_OBJECT = ffi.typeof("tffs_Object *")

_held: dict[int, Any] = {}
_files: set[int] = set()
_writers: set[int] = set()
_left_to_parent: list[object] = []
_ids = itertools.count(1)


def hand_out(thing: object, set_status: CData, data: CData = ffi.NULL, length: int = 0) -> CData:
    """The pointer that stands for `thing` until the host calls `cleanup`."""
    number = next(_ids)
    _held[number] = thing
    struct = ffi.new(_OBJECT, (number, set_status, data, length))
    return ffi.cast(_OBJECT, lib.tffs_copy(struct, ffi.sizeof(struct[0])))


def hand_out_file(file: object, filesystem: CData, *, is_writer: bool) -> CData:
    pointer = hand_out(file, host_of(filesystem))
    _files.add(pointer.id)
    if is_writer:
        _writers.add(pointer.id)
    return pointer


def host_of(filesystem: CData) -> CData:
    return ffi.cast(_OBJECT, filesystem.plugin_filesystem).set_status


def find(pointer: CData) -> Any:
    try:
        return _held[ffi.cast(_OBJECT, pointer).id]
    except KeyError:
        raise ValueError("the file is closed, or belongs to the parent process") from None


def _release(number: int) -> None:
    thing = _held.pop(number, None)
    is_file = number in _files
    _files.discard(number)
    _writers.discard(number)
    if is_file and thing is not None:
        thing.cleanup()


def _release_files() -> None:
    """The gate is closed, so the host's own cleanup would come too late."""
    for number in sorted(_files):
        try:
            _release(number)
        except Exception:
            callbacks.log.exception("cleaning up a file at exit failed")


def _pin_regions() -> None:
    """The host reads a region without asking, so its memory must outlast the interpreter."""
    regions = [thing for thing in list(_held.values()) if isinstance(thing, ffi.CData)]
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(regions))


def _leave_writers_to_parent() -> None:
    _left_to_parent.extend(_held.pop(number, None) for number in _writers)


callbacks.install(lib, "tffs_python_release", _release)
shutdown.exported.extend([_release_files, _pin_regions])
os.register_at_fork(after_in_child=_leave_writers_to_parent)
