"""Strings, statuses and options, as Python holds them and as C does."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tffs.abi._native import ffi, lib
from tffs.errors import Code, code_of, from_status, labelled
from tffs.ops import Option

CData = Any
"""A pointer, struct or function of cffi."""

type Keep = Callable[[CData], CData]
"""Makes a C array last for as long as its receiver needs it, and returns the pointer to pass."""

_STATUS = ffi.typeof("TF_Status *")
_OPTION_FIELDS = {
    lib.TF_Filesystem_Option_Type_Int: "int_val",
    lib.TF_Filesystem_Option_Type_Real: "real_val",
    lib.TF_Filesystem_Option_Type_Buffer: "buffer_val",
}


def nonsense(what: str, uri: str | None = None) -> OSError:
    return from_status(Code.INTERNAL, f"the plugin broke the ABI: it gave {what}", uri)


def encode(text: str) -> bytes:
    if "\0" in text:
        raise ValueError(f"embedded null character in {text!r}")
    return text.encode("utf-8", "surrogateescape")


def decode(string: CData, uri: str | None = None) -> str:
    if not string:
        raise nonsense("a null name", uri)
    return str(ffi.string(string), "utf-8", "surrogateescape")


def new_status() -> CData:
    return ffi.new(_STATUS)


def code_in(status: CData, uri: str | None) -> Code:
    try:
        return Code(status.code)
    except ValueError:
        raise nonsense(f"the unknown status {status.code} ({message_in(status)})", uri) from None


def message_in(status: CData) -> str:
    return str(ffi.string(status.message), "utf-8", "replace")


def error_in(status: CData, uri: str | None) -> OSError:
    return from_status(code_in(status, uri), message_in(status).removesuffix(f": {uri!r}"), uri)


def store_error(status: CData, error: BaseException) -> None:
    """The reverse of `error_in`, which finds the errno again by its standard text."""
    if isinstance(error, OSError):
        message = str(labelled(error, "").strerror)
        standard = os.strerror(error.errno) if error.errno else ""
        if standard not in message and code_of(error) is Code.FAILED_PRECONDITION:
            message = f"{standard} ({message})"
        if error.filename:
            message = f"{message}: {error.filename!r}"
    else:
        message = f"{type(error).__name__}: {error}"
    # A message that is cut short must still be UTF-8, or TensorFlow cannot raise it.
    fitting = message.encode("utf-8", "replace")[: len(status.message) - 1]
    status.message = fitting.decode("utf-8", "ignore").encode()
    status.code = code_of(error)


def read_option(option: CData) -> Option:
    name, value = decode(option.name), option.value
    if not value or value.type_tag not in _OPTION_FIELDS:
        raise nonsense(f"the option {name!r} with no known type")
    field = _OPTION_FIELDS[value.type_tag]
    values = [getattr(item, field) for item in items(value.values, value.num_values)]
    if field == "buffer_val":
        values = [b"".join(items(item.buf, item.buf_length)) for item in values]
    description = decode(option.description) if option.description else ""
    return Option(name, values, description, bool(option.per_file))


def pointers_in(option: CData) -> Iterator[CData]:
    """Every allocation that an option points to."""
    value = option.value
    if value and value.values and value.type_tag == lib.TF_Filesystem_Option_Type_Buffer:
        yield from (value.values[index].buffer_val.buf for index in range(value.num_values))
    if value:
        yield value.values
    yield from (value, option.name, option.description)


def write_options(options: Sequence[Option], keep: Keep) -> CData:
    def string(data: bytes) -> CData:
        return keep(ffi.new("char[]", data))

    def struct(option: Option) -> list[object]:
        tag = _type_of(option)
        values: Sequence[Any] = option.values
        if tag == lib.TF_Filesystem_Option_Type_Buffer:
            values = [(string(value), len(value)) for value in values]
        unions = [{_OPTION_FIELDS[tag]: value} for value in values]
        array = keep(ffi.new("TF_Filesystem_Option_Value_Union[]", unions))
        value = keep(ffi.new("TF_Filesystem_Option_Value[]", [(tag, len(unions), array)]))
        name, description = string(encode(option.name)), string(encode(option.description))
        return [name, description, option.per_file, value]

    return keep(ffi.new("TF_Filesystem_Option[]", [struct(option) for option in options]))


def items(array: CData, count: int, uri: str | None = None) -> list[Any]:
    if count < 0 or (count and not array):
        raise nonsense(f"the count {count} for {'an' if array else 'a null'} array", uri)
    return list(array[0:count]) if count else []


def _type_of(option: Option) -> int:
    kinds: list[tuple[type, ...]] = [(int,), (int, float), (bytes,)]
    for tag, allowed in zip(_OPTION_FIELDS, kinds, strict=True):
        if all(isinstance(value, allowed) for value in option.values):
            return int(tag)
    raise ValueError(f"the option {option.name!r} must hold only numbers or only strings")
