"""One run of the suite on one plugin, from making its folder to removing it."""

import contextlib
import importlib
import itertools
import os
import time
import warnings
from collections.abc import Callable
from typing import Any, Self

from tffs import registry, uris

from . import catalog, folders
from .catalog import ON_DISK, Case
from .journal import Journal, Spool
from .patience import Patience
from .redaction import cleaned
from .results import CannotRun, Failure, Result, Verdict
from .target import Target
from .trees import DIR, OPEN
from .trial import Trial, if_supported
from .worker import Job, Outcome, Shared, Worker

DEFAULT_TIMEOUT = 20.0
_STDERR_SHOWN = 4000


class StartCrashed(Exception):
    """The plugin died or hung before any case. `result` tells how."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.explanation())
        self.result = result


class LeftBehind(UserWarning):
    """The plugin could not remove the suite's folder."""


class Session:
    """A context manager. This process never starts the plugin: its workers do."""

    def __init__(self, target: Target, timeout: float = DEFAULT_TIMEOUT) -> None:
        try:
            folder = uris.join(target.root_uri, folders.fresh_name())
        except (OSError, ValueError) as error:
            raise CannotRun(f"the root is not a usable URI: {error}") from None
        self.target = target
        self.traits: frozenset[str] = frozenset()
        self._shared = Shared(target, folder, Journal(), Spool(), Patience(timeout))
        self._worker: Worker | None = None
        self._numbers = itertools.count()
        self._must_remove = False

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._open()
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, case: Case) -> Result:
        started = time.monotonic()
        name = case.id if "read_only" in self.traits else str(next(self._numbers))
        outcome = self._try(_try_case, case.id, folder=uris.join(self._shared.folder, name))
        result = self._result(case.id, case.contract, outcome)
        if result.is_bad:
            self._stop_worker()  # What the defect did to its process must not fail the next case.
        result.seconds = round(time.monotonic() - started, 3)
        return result

    def prepare(self) -> str:
        """Write the tree for read-only plugins, in place of a run. Returns its URI."""
        with contextlib.closing(self):
            self._use_prepared_folder()
            outcome = self._do(folders.prepare)
            if outcome.verdict is not Verdict.PASSED:
                raise CannotRun(self._clean(f"cannot prepare the tree: {outcome.message}"))
        return self._clean(self._shared.folder)

    def close(self) -> None:
        try:
            if self._must_remove:
                self._must_remove = False
                self._remove_folder()
        finally:
            self._stop_worker()
            self._shared.journal.file.close()
            self._shared.stderr.file.close()

    def _open(self) -> None:
        catalog.cases()  # What is imported here need not be imported in each worker.
        if self.target.round_trip or self.target.library:
            importlib.import_module("tffs.abi")
        if not (self.target.plugin or self.target.fsspec):
            registry.import_if_built_in(self.target.scheme)
        outcome = self._do(_traits)
        if outcome.verdict is Verdict.CRASHED:
            case = catalog.cases()["lifetime.init"]
            raise StartCrashed(self._result(case.id, case.contract, outcome))
        self.traits = outcome.value
        if "read_only" in self.traits:
            self._use_prepared_folder()
            self._do(folders.find_prepared)
            return
        self._must_remove = True
        try:
            self._do(folders.create)
        except CannotRun:
            self._must_remove = False
            raise
        self._shared.patience.is_remote = not (
            self._local_folder() or "single_process" in self.traits
        )
        if self._local_folder() and self._do(folders.stores_plainly).value:
            self.traits |= {ON_DISK}

    def _use_prepared_folder(self) -> None:
        self._stop_worker()
        prepared = uris.join(self.target.root_uri, folders.PREPARED)
        self._shared = self._shared._replace(folder=prepared)

    def _local_folder(self) -> str | None:
        """The run's folder on this disk. Its name is random, so what has that name is ours."""
        path = uris.split(self._shared.folder)[1]
        return path if os.path.isabs(path) and os.path.isdir(path) else None

    def _remove_folder(self) -> None:
        if path := self._local_folder():  # No need to trust the plugin.
            self._stop_worker()
            is_gone = folders.remove_from_disk(path)
        else:
            self._shared = self._shared._replace(patience=Patience(self._shared.patience.timeout))
            self._stop_worker()  # A new plugin has nothing cached and nothing corrupted.
            is_gone = False
            with contextlib.suppress(CannotRun):
                is_gone = any(
                    self._do(way).value for way in (folders.remove, folders.remove_by_hand)
                )
        if not is_gone:
            message = f"could not remove {self._shared.folder}, or not confirm that it is gone"
            warnings.warn(self._clean(message), LeftBehind, stacklevel=1)

    def _do(self, step: Callable[..., Any]) -> Outcome:
        outcome = self._try(step)
        if outcome.verdict is None:
            raise CannotRun(self._clean(outcome.message))
        return outcome

    def _try(self, step: Callable[..., Any], *args: Any, folder: str | None = None) -> Outcome:
        if not (self._worker and self._worker.is_usable):
            self._stop_worker()
        self._shared.journal.clear()
        self._shared.stderr.clear()
        self._worker = self._worker or Worker(self._shared)
        return self._worker.run(Job(folder or self._shared.folder, step, args))

    def _stop_worker(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()

    def _result(self, id: str, contract: str, outcome: Outcome) -> Result:
        result = Result(
            id, contract, outcome.verdict or Verdict.FAILED, self._clean(outcome.message)
        )
        if result.is_bad:
            result.calls = self._clean("\n".join(self._shared.journal.calls())).splitlines()
            # Cut after cleaning, lest the cut leave half a secret.
            stderr = self._clean(self._shared.stderr.text(4 * _STDERR_SHOWN))
            result.stderr = stderr[-_STDERR_SHOWN:]
            result.rerun = self._clean(self.target.command(id))
        return result

    def _clean(self, text: str) -> str:
        return cleaned(text, self.target.options, str(self.target.root))


def _traits(t: Trial) -> frozenset[str]:
    return t.ops.traits


def _try_case(t: Trial, id: str) -> None:
    case = catalog.cases()[id]
    try:
        if not t.has("read_only"):
            _set_up(t, case)
        case.check(t)
    except Exception:
        t.journal.note("the case ends here")
        with contextlib.suppress(Failure):
            t.release()
        raise
    t.release()


def _set_up(t: Trial, case: Case) -> None:
    try:
        t.make_parent("")
        t.make(case.given)
        # What has no content can fail to appear with no error, and a case then pass in vain.
        for path in [path for path, entry in case.given.items() if entry in (DIR, OPEN, b"")]:
            with if_supported():
                t.expect("path_exists", path, True)
    except Failure as failure:
        failure.args = (f"in the set-up, {failure}",)
        raise
    t.journal.note("the set-up ends here")
