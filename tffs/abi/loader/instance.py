"""One started filesystem of a native plugin, and the way that every call reaches it."""

from collections.abc import Callable
from typing import Any, cast

from tffs import uris
from tffs.abi._native import ffi
from tffs.abi.loader.handles import Handle, pointers
from tffs.abi.loader.registration import Scheme
from tffs.abi.values import CData, encode, error_in, message_in, new_status, nonsense
from tffs.defaults.declare import FullOps
from tffs.defaults.metadata import translate_name
from tffs.errors import PluginError

_NO_OPS = cast(FullOps, None)  # The default `translate_name` calls no other op.


class Instance:
    def __init__(self, scheme: Scheme, start_again: Callable[[], Instance]) -> None:
        self.scheme, self.ops = scheme, scheme.tables.filesystem_ops
        self.handle = Handle()
        self._start_again = start_again
        self._translate = self.ops.translate_name or None
        self.is_released = False
        self._init()

    def release(self) -> None:
        self.is_released = True
        pointers[self.handle.key] = None

    def pointer(self) -> CData:
        """The TF_Filesystem. A forked child starts one of its own."""
        return pointers[self.handle.key] or self.handle.reopen(self._restart)

    def path(self, uri: str) -> bytes:
        """What the plugin calls `uri`."""
        name = encode(uri)
        if not self._translate:
            return encode(translate_name(_NO_OPS, uri))
        scheme, rest = uris.split(uri)
        if scheme and rest and "/" not in rest:  # Plugins for buckets refuse a bare bucket.
            name += b"/"
        translated = self._translate(self.pointer(), name)
        if not translated:
            raise nonsense("a null name", uri)
        path: bytes = ffi.string(translated)
        self.scheme.free(translated)
        return path

    def call(self, op: CData, uri: str | None, *arguments: object) -> Any:
        """Call an op that ends in a status, and raise any failure as being about `uri`."""
        status = new_status()
        result = op(self.pointer(), *arguments, status)
        if status.code:
            raise error_in(status, uri)
        return result

    def open(self, op: CData, uri: str, file: CData, cleanup: CData, handle: Handle) -> None:
        """Call an op that opens `file`, and make `handle` its owner."""
        path, status = self.path(uri), new_status()
        try:
            op(self.pointer(), path, file, status)
            if status.code:
                raise error_in(status, uri)
            kept = self.handle.kept_by(file)
        except BaseException:  # Ctrl-C during the call is raised as it returns.
            if file.plugin_file and not status.code and pointers[self.handle.key]:
                cleanup(file)
            raise
        try:  # No call may come before this one: Ctrl-C would find the file with no owner.
            pointers[handle.key] = ffi.gc(kept, cleanup)
        finally:
            del kept  # In a traceback, it would keep the filesystem from its cleanup.

    def _init(self) -> None:
        wrapper, status = ffi.new("TF_Filesystem *"), new_status()
        self.ops.init(wrapper, status)
        if status.code:
            cause = message_in(status) or f"status {status.code}"
            raise PluginError(f"{self.scheme.origin}: init of {self.scheme.name!r} failed: {cause}")
        self.handle.hold_filesystem(wrapper, self.ops.cleanup)

    def _restart(self) -> None:
        if self.is_released:
            raise ValueError(f"the filesystem {self.scheme.name!r} was cleaned up")
        # Other threads use the pointer as soon as it is there, so its options must come first.
        self.handle.take_filesystem(self._start_again().handle)
