"""Each C slot as a call of the Python op of the same name. `callbacks` adds the status."""

import errno
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from tffs import uris
from tffs.abi import callbacks, values
from tffs.abi._native import ffi, lib
from tffs.abi.export import objects
from tffs.abi.values import CData, decode, encode, items, nonsense
from tffs.errors import Code, code_of, from_errno, from_status, undeleted
from tffs.table import Table

_FILESYSTEM = lib.tffs_python.filesystem_ops
_READER = lib.tffs_python.random_access_file_ops
_WRITER = lib.tffs_python.writable_file_ops


class Exported(NamedTuple):
    table: Table
    as_written: bool


def give(array: CData) -> CData:
    """A copy that the host will free."""
    return lib.tffs_copy(array, ffi.sizeof(array))


def _slot[Function: Callable[..., Any]](ops: CData) -> Callable[[Function], Function]:
    def install(function: Function) -> Function:
        callbacks.install(ops, function.__name__, function)
        return function

    return install


def _fill(ops: CData, function: Callable[..., Any], *names: str) -> None:
    """Serve several slots with one function, which is told the name of each."""
    for name in names:
        callbacks.install(ops, name, partial(function, name))


def _table(filesystem: CData) -> Table:
    table: Table = objects.find(filesystem.plugin_filesystem).table
    return table


def _uri(filesystem: CData, path: CData) -> str:
    uri = decode(path)
    return uri if objects.find(filesystem.plugin_filesystem).as_written else uris.parse(uri)[1]


def _count(number: int, limit: int = 2**63 - 1) -> int:
    if not 0 <= operator.index(number) <= limit:
        raise nonsense(f"the count {number}, which is not between 0 and {limit}")
    return number


def _give_strings(strings: Sequence[str]) -> CData:
    return lib.tffs_copy_strings(b"\0".join(map(encode, strings)), len(strings))


@_slot(_READER)
def read(file: CData, offset: int, size: int, buffer: CData) -> int:
    view = memoryview(ffi.buffer(buffer, size))
    try:
        count = _count(objects.find(file.plugin_file).read(offset, view), size)
    except OSError as error:
        if code_of(error) is Code.OUT_OF_RANGE:  # The host would take it for the end.
            raise from_status(Code.UNKNOWN, str(error)) from error
        raise
    return callbacks.Short(count) if count < size else count


@_slot(_WRITER)
def append(file: CData, buffer: CData, size: int) -> None:
    objects.find(file.plugin_file).append(memoryview(ffi.buffer(buffer, size)).toreadonly())


@_slot(_WRITER)
def tell(file: CData) -> int:
    return _count(objects.find(file.plugin_file).tell())


def _call_writer(op: str, file: CData) -> None:
    getattr(objects.find(file.plugin_file), op)()


def _open(op: str, filesystem: CData, path: CData, file: CData) -> None:
    opened = getattr(_table(filesystem), op)(_uri(filesystem, path))
    is_writer = op != "new_random_access_file"
    file.plugin_file = objects.hand_out_file(opened, filesystem, is_writer=is_writer)


def _change(op: str, filesystem: CData, *paths: CData) -> None:
    getattr(_table(filesystem), op)(*(_uri(filesystem, path) for path in paths))


def _list(op: str, filesystem: CData, path: CData, entries: CData) -> int:
    names = list(getattr(_table(filesystem), op)(_uri(filesystem, path)))
    entries[0] = _give_strings(names)
    return len(names)


@_slot(_FILESYSTEM)
def new_read_only_memory_region_from_file(filesystem: CData, path: CData, region: CData) -> None:
    data = ffi.from_buffer(
        _table(filesystem).new_read_only_memory_region_from_file(_uri(filesystem, path))
    )
    host = objects.host_of(filesystem)
    region.plugin_memory_region = objects.hand_out(data, host, data, len(data))


@_slot(_FILESYSTEM)
def delete_recursively(filesystem: CData, path: CData, files: CData, dirs: CData) -> None:
    files[0], dirs[0] = 0, 0
    try:
        _table(filesystem).delete_recursively(_uri(filesystem, path))
    except BaseException as error:
        files[0], dirs[0] = undeleted(error)
        raise


@_slot(_FILESYSTEM)
def path_exists(filesystem: CData, path: CData) -> None:
    if not _table(filesystem).path_exists(uri := _uri(filesystem, path)):
        raise from_errno(errno.ENOENT, uri)


def _paths_exist(filesystem: CData, paths: CData, count: int, codes: CData) -> None:
    answers = _table(filesystem).paths_exist(
        [_uri(filesystem, path) for path in items(paths, count)]
    )
    codes[0:count] = [Code(answer) for answer in answers]


@_slot(_FILESYSTEM)
def stat(filesystem: CData, path: CData, stats: CData) -> None:
    found = _table(filesystem).stat(_uri(filesystem, path))
    stats[0] = (found.size, found.mtime_ns, bool(found.is_dir))


@_slot(_FILESYSTEM)
def is_directory(filesystem: CData, path: CData) -> bool:
    return bool(_table(filesystem).is_directory(_uri(filesystem, path)))


@_slot(_FILESYSTEM)
def get_file_size(filesystem: CData, path: CData) -> int:
    return _count(_table(filesystem).get_file_size(_uri(filesystem, path)))


@_slot(_FILESYSTEM)
def get_filesystem_configuration(filesystem: CData, array: CData, count: CData) -> None:
    options = _table(filesystem).get_filesystem_configuration()
    array[0], count[0] = values.write_options(options, give), len(options)


@_slot(_FILESYSTEM)
def set_filesystem_configuration(filesystem: CData, array: CData, count: int) -> None:
    options = [values.read_option(option) for option in items(array, count)]
    _table(filesystem).set_filesystem_configuration(options)


@_slot(_FILESYSTEM)
def get_filesystem_configuration_option(filesystem: CData, key: CData, option: CData) -> None:
    found = _table(filesystem).get_filesystem_configuration_option(decode(key))
    option[0] = values.write_options([found], give)


@_slot(_FILESYSTEM)
def set_filesystem_configuration_option(filesystem: CData, option: CData) -> None:
    _table(filesystem).set_filesystem_configuration_option(values.read_option(option))


@_slot(_FILESYSTEM)
def get_filesystem_configuration_keys(filesystem: CData, keys: CData, count: CData) -> None:
    names = [encode(name) for name in _table(filesystem).get_filesystem_configuration_keys()]
    if len(names) > count[0]:
        raise from_status(Code.RESOURCE_EXHAUSTED, f"{len(names)} keys do not fit in {count[0]}")
    keys[0 : len(names)] = [give(ffi.new("char[]", name)) for name in names]
    count[0] = len(names)


callbacks.install(lib, "tffs_python_paths_exist", _paths_exist)
_fill(_WRITER, _call_writer, "flush", "sync", "close")
_fill(_FILESYSTEM, _open, "new_random_access_file", "new_writable_file", "new_appendable_file")
_fill(_FILESYSTEM, _change, "create_dir", "recursively_create_dir", "delete_file", "delete_dir")
_fill(_FILESYSTEM, _change, "rename_file", "copy_file", "flush_caches")
_fill(_FILESYSTEM, _list, "get_children", "get_matching_paths")
