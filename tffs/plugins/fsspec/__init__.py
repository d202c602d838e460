"""Any fsspec filesystem as a tffs plugin.

The wrapper adds the checks that fsspec's interface leaves open, such as that a file is not a
directory. It repairs nothing, so that the conformance suite judges the filesystem itself.
"""

import errno
import os
import posixpath
import threading
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from glob import has_magic
from typing import Any, cast

import fsspec
from fsspec import AbstractFileSystem

from tffs import uris
from tffs.defaults.aliases import refuse_loop
from tffs.defaults.declare import FullOps
from tffs.defaults.listing import stat_if_present
from tffs.defaults.metadata import is_absence
from tffs.errors import Code, from_errno, from_status, unsupported
from tffs.ops import PROFILES, Stat
from tffs.plugins.fsspec.errors import translating, translating_both
from tffs.plugins.fsspec.files import FileReader, FileWriter

# fsspec declares nothing of the kind, so this is known by protocol. Others are held to POSIX.
_BUCKETS = ("s3", "gs", "gcs", "az", "abfs", "oci", "oss", "cos", "tos", "lakefs")
_READ_ONLY = ("http", "https", "git", "github", "gist", "tar", "libarchive")
_TRAITS = {
    **dict.fromkeys(_BUCKETS, PROFILES["object-store"] - {"pinned_reads"}),
    **dict.fromkeys(_READ_ONLY, frozenset({"read_only"})),
    "memory": frozenset({"implicit_parents", "implicit_directories", "single_process"}),
}
_TIME_FIELDS = ("mtime", "LastModified", "last_modified", "created")
_VERSION_FIELDS = ("generation", "ETag", "etag")


class FsspecPlugin:
    """Wraps a filesystem object, or a protocol with its options.

    Given a protocol, each URI reaches the host that it names. `traits` replaces the guess.
    """

    def __init__(
        self, fs: AbstractFileSystem | str, /, traits: Iterable[str] | None = None, **options: Any
    ) -> None:
        if options and not isinstance(fs, str):
            raise TypeError("options go with a protocol; a filesystem object has its own")
        self._fs, self._options = fs, options
        self._hosts: dict[str, AbstractFileSystem] = {}
        self._read_locks: dict[int, threading.RLock] = {}
        self._kind = kind = fsspec.get_filesystem_class(fs) if isinstance(fs, str) else type(fs)
        protocol = fs if isinstance(fs, str) else fs.protocol
        self._protocols = (protocol,) if isinstance(protocol, str) else tuple(protocol)
        guess = next((_TRAITS[name] for name in self._protocols if name in _TRAITS), ())
        self.traits = frozenset(guess if traits is None else traits)
        # Where fsspec has only its generic method, the core's default is the safer one.
        if kind.mv is not AbstractFileSystem.mv and not kind.async_impl:
            self.rename_file = self._rename_file
        if kind.cp_file is not AbstractFileSystem.cp_file or "publish_on_close" in self.traits:
            self.copy_file = self._copy_file

    @property
    def concurrency(self) -> int:
        # The class of `dir` is asynchronous, whatever an instance wraps.
        fs = self._locate("")[0] if "dir" in self._protocols else self._kind
        return 16 if fs.async_impl else 1  # Others may not be safe under threads.

    def translate_name(self, uri: str) -> str:
        if getattr(self._kind, "local_file", False):
            return os.path.realpath(self._locate(uri)[1])
        if "flat_names" in self.traits:
            return uri
        return posixpath.normpath("/" + uris.split(uri)[1].lstrip("/"))

    def stat(self, uri: str) -> Stat:
        with translating(uri):
            fs, path = self._locate(uri)
            fs.invalidate_cache(path)
            return _stat_of(fs.info(path))

    def get_children(self, uri: str) -> list[str]:
        return [name for name, _ in self._list(uri)]

    def scan(
        self, uri: str, *, recursive: bool = False, prefix: str = "", detail: bool = True
    ) -> Iterator[tuple[str, Stat]]:
        pending = [(name, stat) for name, stat in self._list(uri) if name.startswith(prefix)]
        while pending:
            yield (entry := pending.pop())
            name, stat = entry
            if recursive and stat.is_dir and not stat.is_link:
                try:
                    below = self._list(uris.join(uri, name))
                except FileNotFoundError:  # Deleted since it was listed.
                    continue
                pending += [(f"{name}/{child}", stat) for child, stat in below]

    def new_random_access_file(self, uri: str) -> FileReader:
        self._require_file(uri)
        lock = threading.RLock()
        if self.concurrency == 1:  # Its files may share a stream, as the members of a tar do.
            lock = self._read_locks.setdefault(os.getpid(), lock)
        return FileReader(*self._locate(uri), uri, lock)

    def new_writable_file(self, uri: str) -> FileWriter:
        return FileWriter(*self._locate_to_change(uri), uri, "wb")

    def new_appendable_file(self, uri: str) -> FileWriter:
        old = self._stat_if_present(uri)
        if old and old.is_dir:
            raise from_errno(errno.EISDIR, uri)
        mode = "wb" if old is None and "publish_on_close" in self.traits else "ab"
        return FileWriter(*self._locate_to_change(uri), uri, mode, old.size if old else 0)

    def create_dir(self, uri: str) -> None:
        fs, path = self._locate_to_change(uri)
        if self._stat_if_present(uri) is not None:
            raise from_errno(errno.EEXIST, uri)
        with translating(uri):
            fs.mkdir(path, create_parents=False)

    def delete_file(self, uri: str) -> None:
        fs, path = self._locate_to_change(uri)
        if not (hasattr(fs, "islink") and fs.islink(path)):
            stat = self.stat(uri)
            if stat.is_dir and not stat.is_link:
                raise from_errno(errno.EISDIR, uri)
        with translating(uri):
            fs.rm_file(path)

    def delete_dir(self, uri: str) -> None:
        fs, path = self._locate_to_change(uri)
        if self._list(uri):
            raise from_errno(errno.ENOTEMPTY, uri)
        with translating(uri):
            fs.rmdir(path)

    def _copy_file(self, source: str, target: str) -> None:
        fs, old, new = self._ends(source, target)
        if old == new:
            raise from_status(Code.FAILED_PRECONDITION, "cannot copy a file onto itself", target)
        with translating_both(source, target):
            fs.cp_file(old, new)

    def _rename_file(self, source: str, target: str) -> None:
        fs, old, new = self._ends(source, target)
        refuse_loop(source, target, self.translate_name, lambda uri: self.stat(uri).is_link)
        with translating_both(source, target):
            if old != new and has_magic(old) and not getattr(fs, "local_file", False):
                fs.cp_file(old, new)  # mv may take the name for a pattern.
                fs.rm_file(old)
            elif old != new:
                fs.mv(old, new)

    def _ends(self, source: str, target: str) -> tuple[AbstractFileSystem, str, str]:
        (fs, old), (other, new) = self._locate(source), self._locate_to_change(target)
        if fs is not other:
            raise unsupported("copying or moving between hosts", target)
        self._require_file(source)
        replaced = None if "flat_names" in self.traits else self._stat_if_present(target)
        if replaced and replaced.is_dir:
            raise from_errno(errno.EISDIR, target)
        return fs, old, new

    def _list(self, uri: str) -> list[tuple[str, Stat]]:
        with translating(uri):
            fs, path = self._locate(uri)
            fs.invalidate_cache(path)
            infos = {info["name"].strip("/"): info for info in fs.ls(path, detail=True)}
        infos.pop(path.strip("/"), None)  # A file lists itself, and so may a marker.
        if not infos and not self.stat(uri).is_dir:  # Some list a missing path as empty.
            raise from_errno(errno.ENOTDIR, uri)
        entries = [(name.rpartition("/")[2], _stat_of(info)) for name, info in infos.items()]
        return [(n, self._follow(uris.join(uri, n)) if s.is_link else s) for n, s in entries]

    def _follow(self, link: str) -> Stat:
        """A link may dangle, loop or lead through a file."""
        return (stat_if_present(cast(FullOps, self), link) or Stat())._replace(is_link=True)

    def _require_file(self, uri: str) -> None:
        if self.stat(uri).is_dir:
            raise from_errno(errno.EISDIR, uri)

    def _stat_if_present(self, uri: str) -> Stat | None:
        try:
            return self.stat(uri)
        except FileNotFoundError:
            return None

    def _locate_to_change(self, uri: str) -> tuple[AbstractFileSystem, str]:
        if "read_only" in self.traits:
            raise from_errno(errno.EROFS, uri)
        return self._locate(uri)

    def _locate(self, uri: str) -> tuple[AbstractFileSystem, str]:
        """The plugin may be registered under any scheme, which the filesystem does not know."""
        scheme, rest = uris.split(uri)
        url = uri if scheme in self._protocols else f"{self._protocols[0]}://{rest}"
        fs = self._connect(url) if isinstance(self._fs, str) else self._fs
        return fs, fs._strip_protocol(url)

    def _connect(self, url: str) -> AbstractFileSystem:
        options = {**self._kind._get_kwargs_from_urls(url), **self._options}
        if (key := f"{os.getpid()} {options}") not in self._hosts:
            with translating(url):
                try:
                    self._hosts.setdefault(key, self._kind(**options))
                except OSError as error:
                    if not is_absence(error):
                        raise
                    # What is missing is an archive or a key file, not what the URL names.
                    cause = f"cannot open the {self._protocols[0]} filesystem: {error}"
                    raise from_status(Code.INVALID_ARGUMENT, cause, url) from error
        return self._hosts[key]


def _stat_of(info: Mapping[str, Any]) -> Stat:
    is_dir = info["type"] == "directory"
    time = next(filter(None, map(info.get, _TIME_FIELDS)), 0)
    seconds = time.timestamp() if isinstance(time, datetime) else time
    version = next(filter(None, map(info.get, _VERSION_FIELDS)), None)
    return Stat(
        size=0 if is_dir else info.get("size") or 0,
        mtime_ns=int(seconds * 1e9) if isinstance(seconds, int | float) else 0,
        is_dir=is_dir,
        is_link=bool(info.get("islink")) or info["type"] == "link",
        version=version and str(version),
    )
