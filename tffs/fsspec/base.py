"""Options, names, and the calls that concern one path."""

import sys
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from fsspec import AbstractFileSystem
from fsspec.utils import stringify_path, tokenize

from tffs import parallel, uris
from tffs.api import Filesystem
from tffs.defaults import listing, metadata
from tffs.defaults.declare import FullOps
from tffs.defaults.places import Place
from tffs.errors import labelled, naming, unsupported
from tffs.fsspec import PREFIX
from tffs.fsspec.info import Info, describe
from tffs.ops import Stat

type AnyPath = Any
"""A string or any object with a path. fsspec's bulk calls also take a list of them."""


_FSSPEC_OPTIONS = ("loop", "batch_size", "use_listings_cache", "listings_expiry_time", "max_paths")
_OPENERS = ("FSSpecHandler.open_input_file", "FSSpecHandler.open_input_stream")
"""pyarrow's. They ask `isfile` only to raise if it is false, and then call `open`.

That raises by itself, so asking would only double the round trips of a dataset, whose files
pyarrow opens in turn.
"""


class Base(AbstractFileSystem):  # type: ignore[misc]
    """A name is a URI without its scheme: `bucket/key`, or `/path`."""

    scheme: str
    _uri_prefix: str

    def __init__(self, *, auto_mkdir: bool = True, asynchronous: bool = False, **options: Any):
        super().__init__()
        self.auto_mkdir = auto_mkdir
        self._filesystem = Filesystem(self.scheme, **_for_plugin(options))
        self._table = self._filesystem.table
        self.asynchronous = asynchronous
        # Otherwise zarr would wrap this, and run it on asyncio's few threads.
        self.async_impl = asynchronous or self._table.concurrency > 1
        self._needs_parents = "implicit_parents" not in self._table.traits
        if "flat_names" in self._table.traits:
            self._strip_protocol = self._strip_to_bucket  # type: ignore[method-assign]

    def __repr__(self) -> str:
        return f"<{self.protocol[0]} filesystem served by tffs>"  # Options may be secrets.

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._filesystem, type(self), self.storage_options)

    @classmethod
    def _strip_protocol(cls, path: AnyPath) -> str:
        if type(path) is not str:
            if isinstance(path, list):
                return [cls._strip_protocol(each) for each in path]  # type: ignore[return-value]
            path = stringify_path(path)
        name: str = path
        if "://" in name:
            protocol, rest = uris.split(name.removeprefix("tffs::"))
            if uris.canonical_scheme(protocol.removeprefix(PREFIX)) == cls.scheme:
                name = rest
        if "\0" in name:
            raise ValueError(f"embedded null character in {name!r}")
        return name.rstrip("/") or name[:1]

    @classmethod
    def _strip_to_bucket(cls, path: AnyPath) -> Any:
        """s3fs and gcsfs take `/bucket/key` for `bucket/key`."""
        if isinstance(path, list):
            return [cls._strip_to_bucket(each) for each in path]
        return cls._strip_protocol(path).lstrip("/")

    @classmethod
    def _parent(cls, path: AnyPath) -> str:
        head, slash, _ = cls._strip_protocol(path).rpartition("/")
        return head or slash

    def unstrip_protocol(self, name: str) -> str:
        return f"{self.protocol[0]}://{self._strip_protocol(name) if '://' in name else name}"

    def split_path(self, path: AnyPath) -> tuple[str, str, None]:
        """Bucket, key and no version, as s3fs and gcsfs give them."""
        bucket, _, key = self._strip_protocol(path).lstrip("/").partition("/")
        return bucket, key, None

    def _uri(self, path: AnyPath) -> str:
        return self._uri_prefix + self._strip_protocol(path)

    def _place(self, name: str) -> Place:
        return Place(self._table, self._uri_prefix + name)

    def _stat(self, path: AnyPath) -> Stat:
        with naming(uri := self._uri(path)):
            return self._table.stat(uri)

    def _stat_if_present(self, path: AnyPath) -> Stat | None:
        uri = self._uri_prefix + self._strip_protocol(path)
        try:
            return listing.stat_if_present(self._table, uri)
        except OSError as error:
            labelled(error, uri)
            raise

    def info(self, path: AnyPath, **kwargs: Any) -> Info:
        name = self._strip_protocol(path)
        if kwargs:
            refuse_versions(kwargs, name)
        try:
            return describe(name, self._table.stat(self._uri_prefix + name))
        except OSError as error:
            labelled(error, self._uri_prefix + name)
            raise

    def exists(self, path: AnyPath, **kwargs: Any) -> bool:
        with naming(uri := self._uri(path)):
            return metadata.exists(self._table, uri)

    def isdir(self, path: AnyPath) -> bool:
        with naming(uri := self._uri(path)):
            return metadata.isdir(self._table, uri)

    def isfile(self, path: AnyPath) -> bool:
        caller = sys._getframe().f_back
        if caller and caller.f_code.co_qualname in _OPENERS and _opens_only_files(self._table):
            return True
        stat = self._stat_if_present(path)
        return stat is not None and not stat.is_dir

    def sizes(self, paths: list[AnyPath]) -> list[int]:
        return parallel.collect(self.size, paths, self._table.concurrency, may_share_core=True)

    def modified(self, path: AnyPath, **kwargs: Any) -> datetime:
        return datetime.fromtimestamp(self._stat(path).mtime_ns / 1e9, UTC)

    def created(self, path: AnyPath) -> datetime:
        """The time of the last write, where the store keeps no other."""
        info = self.info(path)
        time = info.get("ctime") or info.get("created") or info["mtime"]
        return time if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC)

    def ukey(self, path: AnyPath) -> str:
        stat = self._stat(path)
        return str(tokenize(self._uri(path), stat.size, stat.version or stat.mtime_ns))

    def checksum(self, path: AnyPath, **kwargs: Any) -> int:
        return int(self.ukey(path), 16)

    def metadata(self, path: AnyPath, **kwargs: Any) -> dict[str, str]:
        """An object's user metadata."""
        info = self.info(path, **kwargs)
        return dict(info.get("Metadata") or info.get("metadata") or {})

    def getxattr(self, path: AnyPath, attr: str, **kwargs: Any) -> str | None:
        return self.metadata(path, **kwargs).get(attr)

    def sign(self, path: AnyPath, expiration: int = 100, method: str = "GET", **kwargs: Any) -> str:
        """`client_method="put_object"`, as s3fs spells it, is `method="PUT"`."""
        method = kwargs.pop("client_method", method).removesuffix("_object").upper()
        with naming(uri := self._uri(path)):
            if kwargs:
                raise unsupported(f"signing with {' and '.join(kwargs)}")
            return self._table.sign(uri, expiration, method)

    def url(self, path: AnyPath, expires: int = 3600, **kwargs: Any) -> str:
        return self.sign(path, expires, **kwargs)

    def mkdir(self, path: AnyPath, create_parents: bool = True, **kwargs: Any) -> None:
        with naming(uri := self._uri(path)):
            settings = [name for name, value in kwargs.items() if value and name != "mode"]
            if settings and uris.is_root(uri):  # A bucket must not land in the wrong region.
                raise unsupported(f"making a bucket with {' and '.join(settings)}")
            if not self._needs_parents and not uris.is_root(uri):
                # s3fs and gcsfs never object to a directory that exists inside a bucket.
                self._table.recursively_create_dir(uri)
            elif create_parents:
                make_with_parents(Place(self._table, uri), self._table.create_dir)
            else:
                self._table.create_dir(uri)

    def makedirs(self, path: AnyPath, exist_ok: bool = False) -> None:
        if not exist_ok:
            self.mkdir(path)
        elif self._needs_parents:  # fsspec asks for this before each write.
            ensure_directory(Place(self._table, self._uri(path)))

    def rmdir(self, path: AnyPath) -> None:
        with naming(uri := self._uri(path)):
            self._table.delete_dir(uri)

    def rm_file(self, path: AnyPath, **kwargs: Any) -> None:
        with naming(uri := self._uri(path)):
            refuse_versions(kwargs, uri)
            self._table.delete_file(uri)

    def invalidate_cache(self, path: AnyPath = None) -> None:
        """There is none."""


def _opens_only_files(ops: FullOps) -> bool:
    """A disk also opens pipes, and a native plugin may open a directory as an empty file."""
    return "flat_names" in ops.traits and "lazy_open" not in ops.traits and "scan" in ops.own


def _for_plugin(options: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in options.items() if name not in _FSSPEC_OPTIONS}
    client = dict(kept.pop("client_kwargs", None) or {})
    # Hugging Face datasets gives these, which are meant for HTTP, to every filesystem.
    for name in "requote_redirect_url", "trust_env":
        client.pop(name, None)
    return {**kept, "client_kwargs": client} if client else kept


def ensure_directory(place: Place) -> None:
    ops, uri = place
    try:
        ops.recursively_create_dir(uri)
    except OSError as error:
        # Native plugins refuse to make, or even look at, a bucket. The write will tell the truth.
        if not uris.is_root(uri):
            raise labelled(error, uri) from error.__cause__


def make_with_parents[T](place: Place, make: Callable[[str], T]) -> T:
    """Call `make(uri)`. Parents are made only once it has missed them, which is rare."""
    try:
        return make(place.uri)
    except FileNotFoundError:
        if "implicit_parents" in place.ops.traits:
            raise
    ensure_directory(Place(place.ops, uris.parent(place.uri)))
    return make(place.uri)


def refuse_versions(kwargs: dict[str, Any], uri: str) -> None:
    """Most of fsspec's keywords only tune caches. To ignore these would give the wrong file."""
    for name in "version_id", "generation", "versions":
        if kwargs.get(name):
            raise unsupported(f"choosing versions with {name}", uri)


def _unpickle(filesystem: Filesystem, backend: type[Base], options: dict[str, Any]) -> Base:
    """`filesystem` came first, and has loaded the plugin that `backend` needs."""
    return backend(**options)
