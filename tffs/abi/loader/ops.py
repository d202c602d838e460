"""Each slot of TF_FilesystemOps as the Python op of the same name."""

from collections.abc import Sequence
from typing import Any

from tffs import uris
from tffs.abi import values
from tffs.abi._native import ffi, lib
from tffs.abi.loader.files import NativeReader, NativeWriter
from tffs.abi.loader.handles import Handle, own_region
from tffs.abi.loader.instance import Instance
from tffs.abi.values import CData, decode, encode, error_in, items, new_status, nonsense
from tffs.defaults.files import empty_region
from tffs.errors import Code, code_of, from_status, with_undeleted
from tffs.ops import Option, Stat

_READER = ffi.typeof("TF_RandomAccessFile *")
_STATISTICS = ffi.typeof("TF_FileStatistics *")
_RAW = ffi.typeof("unsigned char *")
_PATHS_AT_ONCE = 1000
_MAX_KEYS = 4096
# Results start as values that no plugin would give, so that one that it forgets is noticed.
_UNSET = 2**64 - 1
_UNSET_BOOL = 0xAA
_IS_DIRECTORY_AT = ffi.offsetof("TF_FileStatistics", "is_directory")


class NativeOps:
    """A method may be called only if its slot is filled."""

    def __init__(self, instance: Instance) -> None:
        self._instance, self._ops, self._tables = instance, instance.ops, instance.scheme.tables
        self._call, self._path, self._free = instance.call, instance.path, instance.scheme.free
        reader_ops = self._tables.random_access_file_ops
        self._read, self._cleanup_reader = reader_ops.read, reader_ops.cleanup
        self.options_set: dict[str, Option] = {}

    def new_random_access_file(self, uri: str) -> NativeReader:
        return NativeReader(uri, self._read, self._open_reader)

    def new_writable_file(self, uri: str) -> NativeWriter:
        return self._open_writer(self._ops.new_writable_file, uri)

    def new_appendable_file(self, uri: str) -> NativeWriter:
        return self._open_writer(self._ops.new_appendable_file, uri)

    def new_read_only_memory_region_from_file(self, uri: str) -> memoryview:
        wrapper, status = ffi.new("TF_ReadOnlyMemoryRegion *"), new_status()
        op = self._ops.new_read_only_memory_region_from_file
        ops = self._tables.read_only_memory_region_ops
        try:
            op(self._instance.pointer(), self._path(uri), wrapper, status)
        except BaseException:  # Ctrl-C during the call is raised as it returns.
            if wrapper.plugin_memory_region and not status.code:
                ops.cleanup(wrapper)
            raise
        if status.code:
            raise error_in(status, uri)
        region = own_region(wrapper, ops.cleanup, self._instance.handle)
        data, length = ops.data(region), ops.length(region)
        if data and 0 < length < 2**63:
            # The view keeps `data`, whose idle destructor keeps the region.
            return memoryview(ffi.buffer(ffi.gc(data, region.__eq__), length)).toreadonly()
        ffi.release(region)
        if length:
            raise nonsense(f"a region of {length} bytes at {data}", uri)
        raise empty_region(uri)

    def create_dir(self, uri: str) -> None:
        self._call(self._ops.create_dir, uri, self._path(uri))

    def recursively_create_dir(self, uri: str) -> None:
        self._call(self._ops.recursively_create_dir, uri, self._path(uri))

    def delete_file(self, uri: str) -> None:
        self._call(self._ops.delete_file, uri, self._path_to_delete(uri))

    def delete_dir(self, uri: str) -> None:
        self._call(self._ops.delete_dir, uri, self._path(uri))

    def delete_recursively(self, uri: str) -> None:
        left, path = ffi.new("uint64_t[]", [_UNSET, _UNSET]), self._path_to_delete(uri)
        try:
            self._call(self._ops.delete_recursively, uri, path, left, left + 1)
            if any(left):
                raise nonsense("the status OK without setting both undeleted counts to 0", uri)
        except OSError as error:
            if list(left) != [_UNSET, _UNSET]:
                with_undeleted(error, *(0 if count == _UNSET else count for count in left))
            raise

    def rename_file(self, source: str, target: str) -> None:
        self._transfer(self._ops.rename_file, source, target)

    def copy_file(self, source: str, target: str) -> None:
        self._transfer(self._ops.copy_file, source, target)

    def path_exists(self, uri: str) -> bool:
        try:
            self._call(self._ops.path_exists, uri, self._path(uri))
        except FileNotFoundError:
            return False
        return True

    def paths_exist(self, paths: Sequence[str]) -> list[Code]:
        codes: list[Code] = []
        for start in range(0, len(paths), _PATHS_AT_ONCE):
            batch = paths[start : start + _PATHS_AT_ONCE]
            names = [ffi.new("char[]", self._path(uri)) for uri in batch]
            statuses = [new_status() for _ in batch]
            all_exist = self._ops.paths_exist(self._instance.pointer(), names, len(batch), statuses)
            if all_exist == any(status.code for status in statuses):
                raise nonsense(f"{all_exist} from paths_exist, against its statuses", batch[0])
            codes += map(values.code_in, statuses, batch, strict=True)
        return codes

    def all_paths_exist(self, paths: Sequence[str]) -> bool:
        """`paths_exist` in the form that asks for no statuses."""
        names = [ffi.new("char[]", self._path(uri)) for uri in paths]
        return bool(self._ops.paths_exist(self._instance.pointer(), names, len(names), ffi.NULL))

    def stat(self, uri: str) -> Stat:
        stats = ffi.new(_STATISTICS, (-1,))
        raw = ffi.cast(_RAW, stats)
        raw[_IS_DIRECTORY_AT] = _UNSET_BOOL
        self._call(self._ops.stat, uri, self._path(uri), stats)
        if raw[_IS_DIRECTORY_AT] > 1:
            raise nonsense("statistics in which is_directory is not set", uri)
        if stats.is_directory:
            return Stat(max(stats.length, 0), stats.mtime_nsec, is_dir=True)
        return Stat(_size(stats.length, uri), stats.mtime_nsec)

    def is_directory(self, uri: str) -> bool:
        try:
            return bool(self._call(self._ops.is_directory, uri, self._path(uri)))
        except OSError as error:
            # Plugins made for TensorFlow answer so for a file, and also for a path through one.
            if code_of(error) is Code.FAILED_PRECONDITION and self._may_exist(uri):
                return False
            raise

    def get_file_size(self, uri: str) -> int:
        return _size(self._call(self._ops.get_file_size, uri, self._path(uri)), uri)

    def translate_name(self, uri: str) -> str:
        return decode(ffi.new("char[]", self._path(uri)))

    def get_children(self, uri: str) -> list[str]:
        # Some plugins end a directory in a slash, or list its own marker.
        names = dict.fromkeys(entry.rstrip("/") for entry in self.raw_children(uri))
        return [name for name in names if name not in ("", ".", "..")]

    def raw_children(self, uri: str) -> list[str]:
        """The names exactly as the plugin lists them."""
        return self._list(self._ops.get_children, uri, self._path(uri))

    def get_matching_paths(self, pattern: str) -> list[str]:
        scheme, rest = uris.split(pattern)
        root = f"{scheme}://{rest.partition('/')[0]}" if scheme else ""
        matches = self._list(self._ops.get_matching_paths, pattern, encode(pattern))
        return [root + match if match.startswith("/") else match for match in matches]

    def flush_caches(self) -> None:
        self._ops.flush_caches(self._instance.pointer())

    def get_filesystem_configuration(self) -> list[Option]:
        array, count = ffi.new("TF_Filesystem_Option **"), ffi.new("int *")
        self._call(self._ops.get_filesystem_configuration, None, array, count)
        return self._take_options(array[0], count[0])

    def get_filesystem_configuration_option(self, name: str) -> Option:
        option = ffi.new("TF_Filesystem_Option **")
        self._call(self._ops.get_filesystem_configuration_option, None, encode(name), option)
        return self._take_options(option[0], 1)[0]

    def get_filesystem_configuration_keys(self) -> list[str]:
        keys, count = ffi.new("char *[]", _MAX_KEYS), ffi.new("int *", _MAX_KEYS)
        self._call(self._ops.get_filesystem_configuration_keys, None, keys, count)
        if count[0] > _MAX_KEYS:
            raise nonsense(f"{count[0]} keys in an array of {_MAX_KEYS}")
        try:
            return [decode(key) for key in items(keys, count[0])]
        finally:
            lib.free_each(self._free, keys, count[0])

    def set_filesystem_configuration(self, options: Sequence[Option]) -> None:
        self._set(self._ops.set_filesystem_configuration, options, len(options))

    def set_filesystem_configuration_option(self, option: Option) -> None:
        self._set(self._ops.set_filesystem_configuration_option, [option])

    def _open_reader(self, uri: str, handle: Handle) -> None:
        op = self._ops.new_random_access_file
        self._instance.open(op, uri, ffi.new(_READER), self._cleanup_reader, handle)

    def _open_writer(self, op: CData, uri: str) -> NativeWriter:
        file, handle, ops = ffi.new("TF_WritableFile *"), Handle(), self._tables.writable_file_ops
        self._instance.open(op, uri, file, ops.cleanup, handle)
        return NativeWriter(uri, ops, handle)

    def _path_to_delete(self, uri: str) -> bytes:
        path = self._path(uri)
        if path == b"/" and not self._ops.translate_name and uris.split(uri)[1][:1] not in "/":
            cause = "the plugin ignores the host, so this names its root; a path follows ':///'"
            raise from_status(Code.INVALID_ARGUMENT, cause, uri)
        return path

    def _transfer(self, op: CData, source: str, target: str) -> None:
        try:
            self._call(op, source, self._path(source), self._path(target))
        except OSError as error:
            error.filename2 = target
            raise

    def _may_exist(self, uri: str) -> bool:
        return not self._ops.path_exists or self.path_exists(uri)

    def _list(self, op: CData, uri: str, path: bytes) -> list[str]:
        entries, status = ffi.new("char ***"), new_status()
        count = op(self._instance.pointer(), path, entries, status)
        try:
            if status.code:
                raise error_in(status, uri)
            return [decode(entry, uri) for entry in items(entries[0], count, uri)]
        finally:
            if count >= 0 and entries[0]:  # Whatever the status, as TensorFlow does.
                lib.free_each(self._free, entries[0], count)
                self._free(entries[0])

    def _take_options(self, array: CData, count: int) -> list[Option]:
        structs = items(array, count)
        try:
            return [values.read_option(struct) for struct in structs]
        finally:
            parts = [part for struct in structs for part in values.pointers_in(struct)]
            for pointer in filter(None, [*parts, array]):
                self._free(pointer)

    def _set(self, op: CData, options: Sequence[Option], *count: int) -> None:
        kept: list[Any] = []

        def keep(array: CData) -> CData:
            kept.append(array)
            return array

        self._call(op, None, values.write_options(options, keep), *count)
        self.options_set.update((option.name, option) for option in options)


def _size(size: int, uri: str) -> int:
    if size < 0:
        raise nonsense(f"the size {size}", uri)
    return size
