"""Why a file is being closed, where nobody says so: read from the interpreter's own state."""

import contextlib
import gc
import opcode
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType, TracebackType

_WITH_EXCEPT_START = opcode.opmap["WITH_EXCEPT_START"]


def _opcodes_of_awaiting() -> set[int]:
    """What lies between that instruction and the await of `__aexit__`. Each Python has its own."""

    async def sample() -> None:
        async with contextlib.nullcontext():
            pass

    tail = sample.__code__.co_code[::2].partition(bytes([_WITH_EXCEPT_START]))[2]
    padding = opcode.opmap["CACHE"], opcode.EXTENDED_ARG
    return {*tail[: tail.index(opcode.opmap["SEND"]) + 1], *padding}


_AWAITING = _opcodes_of_awaiting()


class _Thread(threading.local):
    is_dying = False
    is_unattended = False


_thread = _Thread()


def exception_leaving_with() -> BaseException | None:
    """The exception for which some caller is running an `__exit__`.

    gzip, fsspec and pandas call a plain `close()` from their `__exit__`, so the stack is the only
    place that tells this from a deliberate `close()` in an `except` handler.
    """
    error = sys.exception()
    if error is not None and any(map(_is_in_exit, _frames())):
        return error
    return None


def _is_in_exit(frame: FrameType) -> bool:
    code, index = frame.f_code.co_code, frame.f_lasti
    while index > 0 and code[index] in _AWAITING:
        index -= 2
    return code[index] == _WITH_EXCEPT_START


def is_unwinding(frame: FrameType) -> bool:
    """Whether an exception is clearing this frame's stack, as in `open(...).write(fail())`.

    A finalizer cannot see that exception, but can find the traceback that was just made for it.
    """
    tracebacks = (item for item in gc.get_referrers(frame) if type(item) is TracebackType)
    return any(traceback.tb_lasti == frame.f_lasti for traceback in tracebacks)


@contextlib.contextmanager
def unattended() -> Iterator[None]:
    """Within this block a `close` is the program's end, not its wish."""
    _thread.is_unattended = True
    try:
        yield
    finally:
        _thread.is_unattended = False


def is_unattended() -> bool:
    """Whether the program's own code has ended, so that a `close` must be some finalizer's."""
    return _thread.is_unattended or _thread.is_dying or sys.is_finalizing() or _is_failed_worker()


def is_dying() -> bool:
    """Whether an uncaught exception is ending this program, thread or worker process."""
    if _thread.is_dying or _is_failed_worker():
        return True
    traceback = getattr(sys, "last_traceback", None)
    if traceback is None or hasattr(sys, "ps1"):  # At a prompt, an exception ends nothing.
        return False
    # Test runners also record the exceptions that they catch; those never reach the top.
    return traceback.tb_frame.f_globals.get("__name__") in ("__main__", "runpy")


def _is_failed_worker() -> bool:
    """multiprocessing catches its worker's exception, and keeps only the exit code."""
    workers = sys.modules.get("multiprocessing.process")
    if workers is None or workers.parent_process() is None:
        return False
    start = workers.BaseProcess._bootstrap.__code__
    return any(frame.f_code is start and frame.f_locals.get("exitcode") for frame in _frames())


def _note_failed_worker() -> None:
    """Exit handlers run later, when the frame that holds the exit code has gone."""
    _thread.is_dying = _thread.is_dying or _is_failed_worker()


with contextlib.suppress(RuntimeError):  # If an exit handler is the first to import this.
    threading._register_atexit(_note_failed_worker)  # type: ignore[attr-defined]


def watch_this_thread() -> None:
    """A thread's uncaught exception leaves no trace, but for the call of this hook."""
    is_watched = getattr(threading.excepthook, "func", None) is _note_death
    if not is_watched and threading.current_thread() is not threading.main_thread():
        threading.excepthook = partial(_note_death, threading.excepthook)


def _note_death(
    report: Callable[[threading.ExceptHookArgs], object], death: threading.ExceptHookArgs
) -> None:
    try:
        report(death)
    finally:
        _thread.is_dying = not issubclass(death.exc_type, SystemExit)


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back
