"""Python's `io` objects over a plugin's readers and writers."""

import io
from typing import Any

from tffs.errors import unsupported
from tffs.files.reading import ReadFile
from tffs.files.writing import TextWriteFile, WriteFile
from tffs.ops import Writer
from tffs.table import Table

_WRITER_OPS = {"w": "new_writable_file", "a": "new_appendable_file", "x": "new_exclusive_file"}
_KINDS = {mode: k for k in "rwax" for form in ("", "b", "t") for mode in (k + form, form + k)}


def open_file(
    table: Table,
    uri: str,
    mode: str,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    **attributes: Any,
) -> ReadFile | WriteFile | io.TextIOWrapper:
    if mode not in _KINDS:
        raise ValueError(f"invalid mode {mode!r}: use r, w, a or x, with b for binary")
    if "b" in mode:
        if not (encoding is errors is newline is None):
            raise ValueError("binary mode takes no encoding, errors or newline")
        return _open_binary(table, uri, mode, attributes)
    text: dict[str, Any] = {"encoding": encoding or "utf-8", "errors": errors, "newline": newline}
    io.TextIOWrapper(io.BytesIO(), **text)  # A bad argument must fail before a file is emptied.
    file = _open_binary(table, uri, mode, attributes)
    wrapper: io.TextIOWrapper
    if isinstance(file, WriteFile):
        wrapper = TextWriteFile(file, **text)
    else:
        wrapper = io.TextIOWrapper(file, **text)
    vars(wrapper)["mode"] = mode
    return wrapper


def _open_binary(
    table: Table, uri: str, mode: str, attributes: dict[str, Any]
) -> ReadFile | WriteFile:
    if (kind := _KINDS[mode]) != "r":
        return WriteFile(table, uri, new_writer(table, _WRITER_OPS[kind], uri, **attributes), kind)
    if attributes:
        raise ValueError(f"mode {mode!r} takes no {', '.join(attributes)}")
    return ReadFile(table, uri)


def new_writer(table: Table, op: str, uri: str, **attributes: Any) -> Writer:
    """Call an op that makes a writer. An attribute that it lacks is refused before it writes."""
    try:
        writer: Writer = getattr(table, op)(uri, **attributes)
    except TypeError as error:
        if attributes and "unexpected keyword argument" in str(error):
            raise unsupported(f"setting {' and '.join(attributes)}", uri) from None
        raise
    return writer
