"""When a plugin's `cleanup` runs: once, after the last call, and never in a forked child.

Reference counting does the work, with no lock. `pointers` holds the only lasting reference to
each wrapper, a call holds another while it runs, and `cleanup` is the wrapper's destructor. So
pass `pointers[key]` straight to C: a variable could live on in a traceback.
"""

import os
import threading
import weakref
from collections.abc import Callable

from tffs.abi import shutdown
from tffs.abi._native import ffi, lib
from tffs.abi.values import CData
from tffs.errors import Code, from_status

pointers: dict[weakref.ref[CData], CData] = {}
"""None stands for what was released, or was left behind by a fork."""

_TOKEN = ffi.typeof("char *")
_WRITER = ffi.typeof("TF_WritableFile *")
_filesystems: dict[Handle, weakref.ref[CData]] = {}
_regions: weakref.WeakValueDictionary[int, CData] = weakref.WeakValueDictionary()
_abandoned: list[CData] = []
_lock = threading.RLock()
_has_shut_down = _has_inherited = False


class Handle:
    """The owner of one open file or filesystem. Dropping it releases that."""

    __slots__ = ("_token", "key")

    def __init__(self) -> None:
        # The cycle collector ignores a cdata, so this outlasts any finalizer that closes the file.
        self._token = ffi.new(_TOKEN)
        self.key = weakref.ref(self._token, pointers.pop)
        pointers[self.key] = None

    def kept_by(self, wrapper: CData) -> CData:
        """`wrapper`, with a destructor that does nothing but keep this filesystem alive."""
        if not pointers[self.key]:
            raise _too_late()
        return ffi.gc(wrapper, pointers[self.key].__eq__)

    def hold_filesystem(self, wrapper: CData, cleanup: CData) -> None:
        """Keep it until exit, as TensorFlow does: a plugin's cleanup may shut down its SDK."""
        pointers[self.key] = ffi.gc(wrapper, cleanup)
        _filesystems[self] = weakref.ref(wrapper)

    def take_filesystem(self, owner: Handle) -> None:
        _filesystems[self] = _filesystems.pop(owner)
        pointers[self.key], pointers[owner.key] = pointers[owner.key], None

    def reopen(self, open_again: Callable[[], None]) -> CData:
        """The pointer of something that this process has yet to open for itself."""
        with _lock:
            if not (pointers[self.key] or _has_shut_down):
                open_again()
        if not pointers[self.key]:
            raise _too_late()
        return pointers[self.key]


def own_region(wrapper: CData, cleanup: CData, filesystem: Handle) -> CData:
    """A pointer that releases the region when dropped. Exit does not: a view may still be read."""
    inner = filesystem.kept_by(wrapper)
    region = ffi.gc(inner, cleanup)
    _regions.update({id(inner): inner, id(region): region})
    return region


def _too_late() -> BaseException:
    if not _has_shut_down:
        return ValueError("the filesystem was cleaned up")
    if threading.current_thread() is threading.main_thread():
        return from_status(Code.CANCELLED, "Python is exiting")
    return SystemExit()  # Ends a daemon thread as quietly as Python is about to.


def _abandon(wrappers: list[CData]) -> None:
    for wrapper in filter(None, wrappers):
        ffi.gc(wrapper, None)
        _abandoned.append(wrapper)


def _release_all() -> None:
    for key in list(pointers):
        if token := key():  # While this is held, the key stays in `pointers`.
            pointers[key] = None
            del token


def _clean_up() -> None:
    global _has_shut_down
    _has_shut_down = True
    _abandon(list(_regions.values()))
    _release_all()
    wrappers = list(_filesystems.values())
    are_cleaned = shutdown.wait_until(lambda: not any(wrapper() for wrapper in wrappers))
    if _has_inherited or not are_cleaned:
        # stdio may hold bytes that the parent will write too, or a lock that a stuck call took.
        flush_all = are_cleaned and _WRITER not in map(ffi.typeof, _abandoned)
        lib.tffs_skip_destructors(flush_all)  # Those of an SDK still in use abort the process.


def _leave_to_parent() -> None:
    """The parent's connections, threads and half-written files are not the child's to touch."""
    global _lock, _has_inherited
    _lock = threading.RLock()
    _has_inherited = _has_inherited or bool(_filesystems)
    _abandon([*pointers.values(), *_regions.values()])
    _release_all()
    _filesystems.clear()


shutdown.loaded.append(_clean_up)
os.register_at_fork(after_in_child=_leave_to_parent)
