"""A forked process that holds the plugin, so that a crash or a hang costs one case."""

import contextlib
import faulthandler
import gc
import multiprocessing
import os
import resource
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from tffs.errors import PluginError
from tffs.table import Table

from .journal import Journal, Spool
from .patience import Patience
from .results import CannotRun, Failure, Unsupported, Verdict
from .target import Target
from .trial import Trial

_TICK = 0.02
_LONGEST_DEATH = 60.0  # `join` cannot take the timeout of inf that suits a debugger.


class Job(NamedTuple):
    """Run `step(trial, *args)` in `folder`. The step is a function at the top of a module."""

    folder: str
    step: Callable[..., Any]
    args: tuple[Any, ...] = ()


class Outcome(NamedTuple):
    verdict: Verdict | None
    """None if the plugin or its folder cannot be had. That fails a case, and stops a set-up."""
    message: str = ""
    value: Any = None


class _Relayed(Exception):
    """The outcome of a step in another process, which becomes that of the case."""


class Shared(NamedTuple):
    """What all the workers of a run share."""

    target: Target
    folder: str
    journal: Journal
    stderr: Spool
    patience: Patience


class Worker:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        context = multiprocessing.get_context("fork")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(shared, theirs, self._pipe))
        with warnings.catch_warnings():  # pytest-xdist has a thread, and warnings may be errors.
            warnings.filterwarnings("ignore", "This process .* multi-threaded", DeprecationWarning)
            self._process.start()
        theirs.close()
        self.is_usable = True

    def run(self, job: Job) -> Outcome:
        self.is_usable = False  # Until it has answered: Ctrl-C may come first.
        try:
            self._pipe.send(job)
            while isinstance(message := self._receive(), Job):
                with contextlib.closing(Worker(self._shared)) as other:
                    outcome = other.run(message)
                self._pipe.send(outcome)
        except EOFError, ConnectionError:
            self._process.join(min(self._shared.patience.timeout, _LONGEST_DEATH))
            message = Outcome(Verdict.CRASHED, self._obituary())
        self.is_usable = message.verdict is not Verdict.CRASHED
        return message

    def close(self) -> None:
        """Kill the process, and any that the plugin started."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid or 0, signal.SIGKILL)
        self._process.kill()
        self._process.join()
        self._process.close()
        self._pipe.close()

    def _receive(self) -> Job | Outcome:
        journal, patience = self._shared.journal, self._shared.patience
        size, since, call, waited = -1, 0.0, "", 0.0
        while not self._pipe.poll(_TICK):
            if not self._process.is_alive() and not self._pipe.poll():
                raise EOFError
            if journal.size() != size:
                patience.answered(call, waited)
                size, since, call = journal.size(), time.monotonic(), journal.unanswered()
            waited = time.monotonic() - since
            if waited > patience.for_call(call):
                return Outcome(
                    Verdict.CRASHED, f"the plugin hung{_during(call)}: {patience.hung(call)}"
                )
        message: Job | Outcome = self._pipe.recv()
        return message

    def _obituary(self) -> str:
        code, during = self._process.exitcode, _during(self._shared.journal.unanswered())
        if code is None:
            return f"the plugin closed a descriptor that was not its own{during}"
        if code >= 0:
            return f"the plugin ended its process with exit code {code}{during}"
        name = next((s.name for s in signal.Signals if s == -code), f"signal {-code}")
        return f"the plugin was killed by {name} ({signal.strsignal(-code)}){during}"


def _during(call: str) -> str:
    return f" in {call}" if call else ""


def _serve(shared: Shared, pipe: Connection, parents_end: Connection) -> None:
    parents_end.close()
    _detach(shared.stderr)
    ops = None
    while True:
        try:
            job: Job = pipe.recv()
        except EOFError:
            os._exit(0)
        try:
            ops = ops or _start(shared)
        except Exception as error:
            kind = "" if isinstance(error, OSError | PluginError) else f"{type(error).__name__}: "
            pipe.send(Outcome(None, f"cannot start the plugin: {kind}{error}"))
            continue
        elsewhere = partial(_ask_elsewhere, pipe, job.folder)
        trial = Trial(shared.target, ops, shared.folder, job.folder, shared.journal, elsewhere)
        pipe.send(_outcome_of(partial(job.step, trial, *job.args)))


def _start(shared: Shared) -> Table:
    key = shared.journal.begin("init()")
    ops = shared.target.start(shared.folder)
    shared.journal.end(key, "OK")
    gc.freeze()  # Makes the collections of the leak cases quick.
    return ops


def _detach(stderr: Spool) -> None:
    os.setsid()  # Ctrl-C is for the parent, which then clears up.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.disable()
    for descriptor in (1, 2):
        os.dup2(stderr.file.fileno(), descriptor)
    sys.stdout = sys.stderr = open(2, "w", 1, errors="backslashreplace")  # noqa: SIM115


def _die_with_parent() -> None:
    """A plugin that hangs must not outlive a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.killpg(os.getpid(), signal.SIGKILL)


def _outcome_of(step: Callable[[], Any]) -> Outcome:
    try:
        return Outcome(Verdict.PASSED, value=step())
    except Failure as failure:
        return Outcome(Verdict.FAILED, str(failure))
    except Unsupported as lack:
        return Outcome(Verdict.UNSUPPORTED, str(lack))
    except CannotRun as reason:
        return Outcome(None, str(reason))
    except _Relayed as relayed:
        return Outcome(*relayed.args)
    except Exception as error:
        traceback.print_exc()
        return Outcome(Verdict.FAILED, f"the case could not use what the plugin gave: {error!r}")


def _ask_elsewhere(pipe: Connection, folder: str, step: Callable[..., Any], *args: Any) -> None:
    """The parent starts the other process: a fork of this one would share the plugin's buffers."""
    pipe.send(Job(folder, _as_other_process, (step, *args)))
    outcome: Outcome = pipe.recv()
    if outcome.verdict is not Verdict.PASSED:
        raise _Relayed(*outcome)


def _as_other_process(trial: Trial, step: Callable[..., Any], *args: Any) -> None:
    trial.journal.note("in another process:")
    step(trial, *args)
    trial.journal.note("kill -9 of that process")
    _kept_open.append(trial)


_kept_open: list[Trial] = []
"""The files of another process must be open when it is killed, not collected before."""
