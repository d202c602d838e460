"""How a command ends: errors as one line each, signals, and the exit code."""

import contextlib
import errno
import os
import signal
import time
from collections.abc import Iterator

import click
from click.exceptions import Exit

from tffs.cli.output import printable
from tffs.errors import PluginError, labelled

CLEANUP_SECONDS = 5
"""For this long after a signal, another one does not cut the clean-up short."""

_FAILED = "tffs.failed"


@contextlib.contextmanager
def attempt(uri: str | None = None) -> Iterator[None]:
    """Report an error in the block and go on. The command will exit with 1."""
    try:
        yield
    except click.ClickException, click.Abort, Exit:
        raise
    except Exception as error:
        root = click.get_current_context().find_root()
        if root.params.get("debug"):
            raise
        root.meta[_FAILED] = True
        click.echo(f"tffs: {printable(_describe(error, uri))}", err=True)


@contextlib.contextmanager
def reporting_errors() -> Iterator[None]:
    with attempt():
        yield
    if click.get_current_context().meta.get(_FAILED):
        raise Exit(1)


def _describe(error: Exception, uri: str | None) -> str:
    if isinstance(error, PluginError):  # It names its scheme or library, which may not be uri's.
        return str(error)
    if not isinstance(error, OSError) or labelled(error, uri).filename is None:
        kind = None if isinstance(error, OSError | ValueError) else type(error).__name__
        return ": ".join(filter(None, [uri, kind, str(error)]))
    names = f"{error.filename} -> {error.filename2}" if error.filename2 else error.filename
    cause = str(error.strerror)
    # A service's own words, such as "HTTP 404", follow those that everybody knows.
    if error.errno in (errno.ENOENT, errno.EACCES) and os.strerror(error.errno) not in cause:
        cause = f"{os.strerror(error.errno)}: {cause}"
    return f"{names}: {cause}"


@contextlib.contextmanager
def exit_on_signal() -> Iterator[None]:
    """Unwind on SIGTERM and SIGHUP as on Ctrl-C, so that unfinished writes are discarded."""
    received, deaf_until = signal.SIGINT.value, 0.0

    def interrupt(number: int, frame: object) -> None:
        nonlocal received, deaf_until
        if time.monotonic() >= deaf_until:
            received, deaf_until = number, time.monotonic() + CLEANUP_SECONDS
            raise KeyboardInterrupt

    with contextlib.ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                handlers.callback(signal.signal, number, signal.signal(number, interrupt))
        try:
            yield
        except KeyboardInterrupt:
            raise Exit(128 + received) from None
