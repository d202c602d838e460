"""Reading and writing, of open files and of whole ones."""

import io
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from glob import has_magic
from itertools import groupby
from typing import Any

from fsspec.compression import compr
from fsspec.core import get_compression
from fsspec.spec import AbstractBufferedFile

from tffs import files, parallel
from tffs.defaults.files import finishing
from tffs.defaults.places import Place
from tffs.errors import labelled, naming
from tffs.files.writing import TextWriteFile
from tffs.fsspec.base import AnyPath, make_with_parents, refuse_versions
from tffs.fsspec.expanding import Expanding, is_many, names_in
from tffs.fsspec.files import CompressedOutput, InputFile, OutputFile
from tffs.fsspec.transactions import HeldWriter, ThreadState, Transaction
from tffs.ops import Bytes, Writer

_OPS_BY_MODE = {"wb": "new_writable_file", "ab": "new_appendable_file", "xb": "new_exclusive_file"}
_OPS_BY_PIPE_MODE = {"overwrite": "new_writable_file", "create": "new_exclusive_file"}
_S3FS_NAMES = {"ContentType": "content_type", "Metadata": "metadata"}
_TUNING = {
    *("block_size", "blocksize", "cache_options", "cache_type", "fill_cache", "size"),
    *("batch_size", "callback", "chunksize", "concurrency", "max_concurrency"),
    *("consistency", "timeout"),
}


def attributes_in(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that say something about a new file. The plugin takes or refuses them."""
    if not kwargs:
        return {}
    given = {**(kwargs.get("s3_additional_kwargs") or {}), **kwargs, "s3_additional_kwargs": None}
    return {
        _S3FS_NAMES.get(name, name): value
        for name, value in given.items()
        if name not in _TUNING and value is not None and value is not False and value != {}
    }


def op_for(mode: str, ops: Mapping[str, str]) -> str:
    if mode not in ops:
        raise ValueError(f"invalid mode {mode!r}: a file is written with {' or '.join(ops)}")
    return ops[mode]


class Content(Expanding):
    transaction_type = Transaction

    def __init__(self, **options: Any) -> None:
        self._thread = ThreadState()
        super().__init__(**options)

    @property
    def _intrans(self) -> bool:
        return self._thread.is_active

    @_intrans.setter
    def _intrans(self, is_active: bool) -> None:
        self._thread.is_active = is_active

    @property
    def _transaction(self) -> Transaction | None:
        return self._thread.transaction

    @_transaction.setter
    def _transaction(self, transaction: Transaction | None) -> None:
        self._thread.transaction = transaction

    def open(
        self,
        path: AnyPath,
        mode: str = "rb",
        block_size: int | None = None,
        cache_options: object = None,
        compression: str | None = None,
        **kwargs: Any,
    ) -> Any:
        if mode == "rb" and not (compression or kwargs):
            return self._open_input(path)
        if mode == "wb" and not (compression or kwargs or self._intrans):
            return self._open(path, mode)
        if kwargs.pop("cache_type", None) == "parts":  # The caller has fetched the bytes.
            kwargs.update(cache_type="parts", cache_options=cache_options)
        text = {name: kwargs.pop(name, None) for name in ("encoding", "errors", "newline")}
        if is_text := "b" not in mode:
            text["encoding"] = text["encoding"] or "utf-8"
            io.TextIOWrapper(io.BytesIO(), **text)  # A bad argument must not empty the file.
            mode = mode.replace("t", "") + "b"
        codec = compr[get_compression(self._strip_protocol(path), compression)]
        autocommit = kwargs.pop("autocommit", not self._intrans)
        stream = file = self._open(path, mode, autocommit=autocommit, **kwargs)
        is_output = isinstance(file, OutputFile)
        if is_output and not autocommit:
            self.transaction.files.append(file)
        if codec is not compr[None]:
            stream = codec(file, mode=mode[0])
            stream = CompressedOutput(stream, file) if is_output else stream
        if not is_text:
            return stream
        wrap = TextWriteFile if is_output and stream is file else io.TextIOWrapper
        return wrap(stream, **text)

    def _open(self, path: AnyPath, mode: str = "rb", autocommit: bool = True, **kwargs: Any) -> Any:
        name = self._strip_protocol(path)
        uri = self._uri_prefix + name
        if mode == "rb":
            refuse_versions(kwargs, uri)
            if "cache_type" in kwargs:  # fsspec's block caches need its own kind of file.
                return AbstractBufferedFile(self, name, **kwargs)
            return self._open_input(name)
        with naming(uri):
            op, attributes = op_for(mode, _OPS_BY_MODE), attributes_in(kwargs)
            writer = self._new_writer(op, uri, attributes, is_held=not autocommit)
            file = OutputFile(self._table, uri, writer, mode[0])
        file.fs, file.path = self, name
        file.held = writer if isinstance(writer, HeldWriter) else None
        return file

    def _open_input(self, path: AnyPath) -> InputFile:
        name = self._strip_protocol(path)
        try:
            file = InputFile(self._table, self._uri_prefix + name)
        except OSError as error:
            labelled(error, self._uri_prefix + name)
            raise
        file.fs, file.path = self, name
        return file

    def _new_writer(self, op: str, uri: str, attributes: dict[str, Any], is_held: bool) -> Writer:
        new: Callable[..., Writer] = HeldWriter if is_held else files.new_writer
        create = partial(new, self._table, op, **attributes)
        return (
            make_with_parents(Place(self._table, uri), create) if self.auto_mkdir else create(uri)
        )

    def _join_transaction(self, op: str, uri: str, attributes: dict[str, Any]) -> Writer:
        """A writer that is part of this thread's transaction, if there is one."""
        writer = self._new_writer(op, uri, attributes, self._intrans)
        if self._intrans:
            self.transaction.files.append(writer)
        return writer

    def _write_limit(self) -> int:
        """Other threads would write outside the transaction."""
        return 1 if self._intrans else self._table.concurrency

    def cat_file(
        self, path: AnyPath, start: int | None = None, end: int | None = None, **kwargs: Any
    ) -> bytes:
        uri = self._uri_prefix + self._strip_protocol(path)
        if kwargs:
            refuse_versions(kwargs, uri)
            if kwargs.get("compression"):
                with self.open(path, compression=kwargs["compression"]) as file:
                    return bytes(file.read()[start:end])
        try:
            return self._table.read_range(uri, start or 0, end)
        except OSError as error:
            labelled(error, uri)
            raise

    def head(self, path: AnyPath, size: int = 1024) -> bytes:
        return self.cat_file(path, 0, size)

    def tail(self, path: AnyPath, size: int = 1024) -> bytes:
        return self.cat_file(path, -size, None if size else 0)

    def cat(
        self, path: AnyPath, recursive: bool = False, on_error: str = "raise", **kwargs: Any
    ) -> Any:
        only = None if is_many(path) else self._strip_protocol(path)
        if only is not None and not recursive and not has_magic(only):
            return self.cat_file(only, **kwargs)
        if only is None and not path:
            return {}
        maxdepth = kwargs.pop("maxdepth", None)
        names = names_in(self._expand(path, recursive, maxdepth, withdirs=False))
        if names == [only]:
            return self.cat_file(only, **kwargs)
        read = partial(_attempt, on_error, partial(self.cat_file, **kwargs))
        contents = parallel.collect(read, names, self._table.concurrency, may_share_core=not kwargs)
        results = zip(names, contents, strict=True)
        return {
            name: result
            for name, result in results
            if on_error == "return" or not isinstance(result, Exception)
        }

    def cat_ranges(
        self,
        paths: list[AnyPath],
        starts: Iterable[int | None] | int | None,
        ends: Iterable[int | None] | int | None,
        max_gap: int | None = None,
        on_error: str = "return",
        **kwargs: Any,
    ) -> list[bytes | Exception]:
        """The plugin decides which ranges to fetch together, so `max_gap` has no effect."""
        if not isinstance(paths, list):
            raise TypeError(f"paths must be a list, not {type(paths).__name__}")
        bounds = [list(b) if isinstance(b, Iterable) else [b] * len(paths) for b in (starts, ends)]
        spans = [
            (int(start or 0), None if end is None else int(end))
            for _, start, end in zip(paths, *bounds, strict=True)
        ]
        positions: dict[str, list[int]] = {}
        for path, same in groupby(range(len(paths)), paths.__getitem__):
            positions.setdefault(self._uri(path), []).extend(same)

        def read(uri: str) -> list[bytes]:
            with naming(uri):
                refuse_versions(kwargs, uri)
                wanted = [spans[position] for position in positions[uri]]
                if len(wanted) == 1:
                    return [self._table.read_range(uri, *wanted[0])]
                return self._table.read_ranges(uri, wanted)

        results: list[bytes | Exception] = [b""] * len(paths)
        attempt = partial(_attempt, "return" if on_error == "return" else "raise", read)
        batches = parallel.collect(attempt, positions, self._table.concurrency, may_share_core=True)
        for group, batch in zip(positions.values(), batches, strict=True):
            for index, position in enumerate(group):
                results[position] = batch if isinstance(batch, Exception) else batch[index]
        return results

    def pipe_file(
        self, path: AnyPath, value: Bytes | None = None, mode: str = "overwrite", **kwargs: Any
    ) -> None:
        view = memoryview(kwargs.pop("data", value))  # s3fs and gcsfs call it data.
        view = view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
        op, attributes = op_for(mode, _OPS_BY_PIPE_MODE), attributes_in(kwargs)
        uri = self._uri(path)
        with naming(uri), finishing(self._join_transaction(op, uri, attributes)) as writer:
            writer.append(view)

    def pipe(self, path: AnyPath, value: Bytes | None = None, **kwargs: Any) -> None:
        items = path.items() if isinstance(path, Mapping) else [(path, value)]
        limit = min(len(items), self._write_limit())
        parallel.each(
            lambda item: self.pipe_file(*item, **kwargs), items, limit, may_share_core=True
        )


def _attempt[T](on_error: str, read: Callable[[str], T], name: str) -> T | Exception:
    try:
        return read(name)
    except Exception as error:
        if on_error == "raise":
            raise
        return error
