"""Standard output: exact bytes in a pipe, and nothing that could drive a terminal."""

import os
import signal
import sys
from collections.abc import Iterable

from click.exceptions import Exit

from tffs.errors import labelled
from tffs.ops import Bytes


def printable(text: str) -> str:
    """`text` with escapes for control characters and for bytes that are not UTF-8."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1].replace("udc", "x") for c in text)


def size(count: int, human: bool) -> str:
    if not human or count < 1024:
        return str(count)
    power = (count.bit_length() - 1) // 10
    return f"{count / 1024**power:.1f}{' KMGTPE'[power]}"


def show(*fields: object) -> None:
    show_rows([fields])


def show_rows(rows: Iterable[Iterable[object]], separator: str = "\t") -> None:
    """Print a line for each row."""
    is_terminal = sys.stdout.isatty()
    for row in rows:
        fields = map(printable, map(str, row)) if is_terminal else map(str, row)
        write(os.fsencode(separator.join(fields) + "\n"), flush=is_terminal)
    write(b"")


def write(data: Bytes, flush: bool = True) -> None:
    try:
        while data:  # With PYTHONUNBUFFERED this is a raw file, which may take only a part.
            data = data[sys.stdout.buffer.write(data) :]
        if flush:
            sys.stdout.buffer.flush()
    except OSError as error:
        # Python flushes again at exit, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise Exit(128 + signal.SIGPIPE) from None
        raise labelled(error, "standard output") from None
