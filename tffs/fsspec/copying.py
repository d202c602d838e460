"""copy, get and put."""

import mimetypes
from typing import IO, Any

import fsspec
from fsspec.callbacks import DEFAULT_CALLBACK, Callback
from fsspec.implementations.local import make_path_posix
from fsspec.utils import isfilelike

from tffs.defaults import streaming
from tffs.errors import Code, code_of, unsupported
from tffs.fsspec.base import AnyPath, refuse_versions
from tffs.fsspec.batch import Batch
from tffs.fsspec.content import Content, attributes_in, op_for
from tffs.fsspec.plans import Pair, Request
from tffs.ops import Writer

_OPS_BY_MODE = {"overwrite": "new_atomic_file", "create": "new_exclusive_file"}


class Copying(Content):
    def cp_file(self, path1: AnyPath, path2: AnyPath, **kwargs: Any) -> None:
        pair = Pair(self._strip_protocol(path1), self._strip_protocol(path2))
        self._copier(kwargs).copy_file(pair)

    def copy(
        self,
        path1: AnyPath,
        path2: AnyPath,
        recursive: bool = False,
        maxdepth: int | None = None,
        on_error: str | None = None,
        **kwargs: Any,
    ) -> None:
        batch = self._copier(kwargs)
        batch.ignores_missing = on_error == "ignore"
        _run(batch, Request(self, path1, self, path2, recursive, maxdepth))

    def get_file(
        self,
        rpath: AnyPath,
        lpath: AnyPath = None,
        callback: Callback = DEFAULT_CALLBACK,
        outfile: IO[bytes] | None = None,
        **kwargs: Any,
    ) -> None:
        refuse_versions(kwargs, self._uri(rpath))
        if outfile is not None or isfilelike(lpath):
            sink, callback = lpath if outfile is None else outfile, Callback.as_callback(callback)
            with self._open_input(rpath) as file:
                callback.set_size(file.size)
                while data := file.read(streaming.CHUNK):
                    sink.write(data)
                    callback.relative_update(len(data))
        else:
            pair = Pair(self._strip_protocol(rpath), _disk()._strip_protocol(lpath))
            self._downloader(callback).copy_file(pair)

    def get(
        self,
        rpath: AnyPath,
        lpath: AnyPath,
        recursive: bool = False,
        callback: Callback = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **kwargs: Any,
    ) -> None:
        refuse_versions(kwargs, str(rpath))
        _run(self._downloader(callback), Request(self, rpath, _disk(), lpath, recursive, maxdepth))

    def put_file(
        self, lpath: AnyPath, rpath: AnyPath, callback: Callback = DEFAULT_CALLBACK, **kwargs: Any
    ) -> None:
        pair = Pair(_disk()._strip_protocol(lpath), self._strip_protocol(rpath))
        self._uploader(callback, **kwargs).copy_file(pair)

    def put(
        self,
        lpath: AnyPath,
        rpath: AnyPath,
        recursive: bool = False,
        callback: Callback = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **kwargs: Any,
    ) -> None:
        source = make_path_posix(lpath) if isinstance(lpath, str) else lpath  # "." means "./".
        request = Request(_disk(), source, self, rpath, recursive, maxdepth)
        _run(self._uploader(callback, **kwargs), request)

    def _copier(self, kwargs: dict[str, Any]) -> Batch:
        ignored = {"on_error": None, "preserve_etag": None}
        if attributes := attributes_in(kwargs | ignored):
            raise unsupported(f"copying with {' and '.join(attributes)}")
        return Batch(self, self, kwargs.get("callback"))

    def _downloader(self, callback: Callback) -> Batch:
        disk = _disk()

        def new_writer(source: str, target: str) -> Writer:
            return disk._new_writer("new_atomic_file", target, {}, is_held=False)

        return Batch(self, disk, callback, None if self._table is disk._table else new_writer)

    def _uploader(self, callback: Callback, mode: str = "overwrite", **kwargs: Any) -> Batch:
        disk, op, attributes = _disk(), op_for(mode, _OPS_BY_MODE), attributes_in(kwargs)

        def new_writer(source: str, target: str) -> Writer:
            if "publish_on_close" in self._table.traits and (guess := _content_type(source)):
                try:
                    return self._join_transaction(op, target, {"content_type": guess, **attributes})
                except OSError as error:
                    if code_of(error) is not Code.UNIMPLEMENTED:
                        raise
            return self._join_transaction(op, target, attributes)

        if self._intrans:  # Other threads would write outside the transaction.
            return Batch(disk, self, callback, new_writer, is_serial=True)
        is_plain = self._table is disk._table and mode == "overwrite" and not attributes
        return Batch(disk, self, callback, None if is_plain else new_writer)


def _run(batch: Batch, request: Request) -> None:
    if not batch.ignores_missing and (pair := request.as_one_pair()):
        batch.copy_whole(pair, request.recursive)
    else:
        batch.copy_pairs(request.as_pairs(), request.recursive)


def _disk() -> Content:
    disk: Content = fsspec.filesystem("tffs+file", auto_mkdir=True)
    return disk


def _content_type(path: str) -> str | None:
    """What s3fs and gcsfs guess for an upload. A compressed page is not a page."""
    content_type, encoding = mimetypes.guess_type(path)
    return None if encoding else content_type
