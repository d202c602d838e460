"""Linking a plugin to the host library, whether it was built for TensorFlow or for nothing.

The dynamic linker opens a made-up library that only needs the host and the plugin, which puts
the host's symbols in the plugin's reach and in nobody else's. A plugin that names TensorFlow's
library is replaced by a copy in memory that names the host, since a stand-in under TensorFlow's
name would break a later `import tensorflow`.
"""

import contextlib
import io
import itertools
import os
import re
import shutil
import stat
import struct
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_D_TAG, ENUM_E_TYPE, ENUM_P_TYPE_BASE

from tffs.abi import host
from tffs.abi._native import ffi, lib
from tffs.abi.values import CData
from tffs.errors import PluginError

_TENSORFLOW = re.compile(r"(libtensorflow(_framework|_cc)?|_pywrap_tensorflow_internal)\.so[.\d]*")
_ORIGIN = re.compile(r"\$ORIGIN|\$\{ORIGIN\}")
_FILE_HEADER, _SEGMENT, _TAG = map(struct.Struct, ["=16sHHIQQQIHHHHHH", "=IIQQQQQQ", "=qQ"])
_serial_numbers = itertools.count(1)


def link(path: str) -> CData:
    """Open a plugin's library. The caller adds its path to any error."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise PluginError("it is not a file")
    if sys.platform != "linux":
        return host.open_library(path)
    with contextlib.ExitStack() as stack:
        source = stack.enter_context(open(path, "rb"))
        edits, search_path = _plan(source)
        name = stack.enter_context(_in_memory(source, edits)) if edits else path
        search_path = _ORIGIN.sub(lambda _: os.path.dirname(path), search_path)
        group = io.BytesIO(_library_that_needs([host.PATH, name], search_path))
        # If someone made TensorFlow's symbols global, the host's must still come first.
        flags = os.RTLD_DEEPBIND if lib.dlsym(ffi.NULL, b"TF_SetStatus") else os.RTLD_LOCAL
        try:
            return host.open_library(stack.enter_context(_in_memory(group, {})), flags)
        except PluginError as error:
            raise PluginError(str(error).removeprefix(f"{name}: ")) from None


def _plan(source: BinaryIO) -> tuple[dict[int, bytes], str]:
    """What to overwrite in a copy, by offset, and where the copy should look for libraries."""
    try:
        dynamic = _dynamic_segment(source)
        tags = list(dynamic.iter_tags())
        strings = dynamic.get_table_offset("DT_STRTAB")[1]
    except (ELFError, ValueError, OverflowError) as error:
        raise PluginError(f"it is not a shared library ({error})") from None
    edits = {
        strings + tag["d_val"]: host.SONAME.encode() + b"\0"
        for tag in tags
        if tag["d_tag"] == "DT_NEEDED" and _TENSORFLOW.fullmatch(tag.needed)
    }
    search_path = ""
    for index, tag in enumerate(tags):
        # A copy has lost its folder. Without a search path of its own, it inherits the group's.
        if edits and tag["d_tag"] in ("DT_RUNPATH", "DT_RPATH"):
            search_path = tag.runpath if tag["d_tag"] == "DT_RUNPATH" else tag.rpath
            edits[dynamic["p_offset"] + index * _TAG.size] = _TAG.pack(ENUM_D_TAG["DT_DEBUG"], 0)
    return edits, search_path


def _dynamic_segment(source: BinaryIO) -> Any:
    elf = ELFFile(source)
    with ELFFile.load_from_path(host.PATH) as ours:
        if (elf["e_machine"], elf.elfclass) != (ours["e_machine"], ours.elfclass):
            raise PluginError(f"it was built for another machine ({elf.get_machine_arch()})")
    segments = {segment["p_type"]: segment for segment in elf.iter_segments()}
    if elf["e_type"] != "ET_DYN" or not {"PT_DYNAMIC", "PT_LOAD"} <= segments.keys():
        raise ELFError("it cannot be linked at run time")
    last = segments["PT_LOAD"]
    if last["p_offset"] + last["p_filesz"] > elf.stream_len:  # dlopen would die of SIGBUS.
        raise ELFError("it is cut short")
    return segments["PT_DYNAMIC"]


@contextlib.contextmanager
def _in_memory(source: BinaryIO, edits: dict[int, bytes]) -> Iterator[str]:
    """The path of an edited copy that touches no disk."""
    if (descriptor := lib.new_memory_file()) < 0:
        raise PluginError(f"memfd_create failed: {os.strerror(ffi.errno)}")
    with open(descriptor, "wb") as copy:
        source.seek(0)
        shutil.copyfileobj(source, copy)
        for offset, data in edits.items():
            copy.seek(offset)
            copy.write(data)
        copy.flush()
        # The linker knows libraries by path, and descriptors are reused: spell each path anew.
        spelling = f"{next(_serial_numbers):b}".replace("0", "/").replace("1", "./")
        yield f"/proc/self/fd/{spelling}{copy.fileno()}"


def _library_that_needs(paths: list[str], search_path: str) -> bytes:
    """A 64-bit ELF library with no code: headers, dynamic tags, one null symbol, strings."""
    names = [("DT_NEEDED", path) for path in paths]
    if search_path:
        names.append(("DT_RPATH", search_path))
    strings, tags = b"\0", []
    for tag, name in names:
        tags.append((tag, len(strings)))
        strings += os.fsencode(name) + b"\0"
    null_symbol = bytes(24)
    tags_at = _FILE_HEADER.size + 3 * _SEGMENT.size
    symbols_at = tags_at + (len(tags) + 4) * _TAG.size
    strings_at = symbols_at + len(null_symbol)
    tags += [("DT_SYMTAB", symbols_at), ("DT_STRTAB", strings_at), ("DT_STRSZ", len(strings))]
    tags += [("DT_NULL", 0)]

    def segment(kind: str, start: int, end: int, alignment: int) -> bytes:
        read_and_write, size = 6, end - start
        place = start, start, start, size, size
        return _SEGMENT.pack(ENUM_P_TYPE_BASE[kind], read_and_write, *place, alignment)

    with open(host.PATH, "rb") as ours:
        identity, _, machine, version, _, _, _, flags, *_ = _FILE_HEADER.unpack_from(ours.read(64))
    kind = identity, ENUM_E_TYPE["ET_DYN"], machine, version
    sizes = _FILE_HEADER.size, _SEGMENT.size, 3, 0, 0, 0
    return b"".join(
        [
            _FILE_HEADER.pack(*kind, 0, _FILE_HEADER.size, 0, flags, *sizes),
            segment("PT_LOAD", 0, strings_at + len(strings), os.sysconf("SC_PAGESIZE")),
            segment("PT_DYNAMIC", tags_at, symbols_at, 8),
            segment("PT_GNU_STACK", 0, 0, 16),  # Or the linker would make stacks executable.
            *(_TAG.pack(ENUM_D_TAG[tag], value) for tag, value in tags),
            null_symbol,
            strings,
        ]
    )
