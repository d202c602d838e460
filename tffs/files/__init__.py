"""Python's `io` objects over a plugin's readers and writers."""

import io
from typing import Any

from tffs.errors import unsupported
from tffs.files.reading import ReadFile
from tffs.files.writing import TextWriteFile, WriteFile
from tffs.ops import Writer
from tffs.table import Table

_WRITER_OPS = {"w": "new_writable_file", "a": "new_appendable_file", "x": "new_exclusive_file"}


def open_file(
    table: Table,
    uri: str,
    mode: str,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    **attributes: Any,
) -> ReadFile | WriteFile | io.TextIOWrapper:
    if mode == "rb" and encoding is errors is newline is None and not attributes:
        return ReadFile(table, uri)
    kind = mode.replace("b" if "b" in mode else "t", "", 1)
    if kind not in ("r", *_WRITER_OPS):
        raise ValueError(f"invalid mode {mode!r}: use r, w, a or x, with b for binary")
    if "b" in mode and (encoding, errors, newline) != (None, None, None):
        raise ValueError("binary mode takes no encoding, errors or newline")
    text: dict[str, Any] = {"encoding": encoding or "utf-8", "errors": errors, "newline": newline}
    if "b" not in mode:
        io.TextIOWrapper(io.BytesIO(), **text)  # A bad argument must fail before a file is emptied.
    file: ReadFile | WriteFile
    wrapper: io.TextIOWrapper
    if kind == "r":
        if attributes:
            raise ValueError(f"mode {mode!r} takes no {', '.join(attributes)}")
        file = ReadFile(table, uri)
    else:
        file = WriteFile(table, uri, new_writer(table, _WRITER_OPS[kind], uri, **attributes), kind)
    if "b" in mode:
        return file
    if isinstance(file, WriteFile):
        wrapper = TextWriteFile(file, **text)
    else:
        wrapper = io.TextIOWrapper(file, **text)
    vars(wrapper)["mode"] = mode
    return wrapper


def new_writer(table: Table, op: str, uri: str, **attributes: Any) -> Writer:
    """Call an op that makes a writer. An attribute that it lacks is refused before it writes."""
    try:
        writer: Writer = getattr(table, op)(uri, **attributes)
    except TypeError as error:
        if attributes and "unexpected keyword argument" in str(error):
            raise unsupported(f"setting {' and '.join(attributes)}", uri) from None
        raise
    return writer
