"""A Hypothesis state machine that makes each call on the plugin and on a dictionary."""

import contextlib
import itertools
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, strategies
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from . import trees
from .calls import OK
from .cases.statuses import allowed
from .results import Failure, Unsupported
from .trees import DIR, Kind, noise
from .trial import Trial, if_supported

_SECONDS_TO_SHRINK = 5.0

_paths = strategies.sampled_from(["a", "ab", "d", "d/a", "d/e", "d/e/a", "a/a"])
_paths_or_latest = _paths | strategies.none()
"""None is the file that was written last, which a random path would seldom hit."""
_sizes = strategies.sampled_from([1, 0, 7, 4096, 5000, 70_000])
_writer_calls = strategies.lists(
    _sizes | strategies.sampled_from(["tell", "flush", "sync"]), max_size=5
)


class _Enough(BaseException):
    """Stops Hypothesis, which has no limit of its own on shrinking that would suit a slow store."""


class Search:
    """The shortest failing sequence so far."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self.numbers, self.has_changed_anything = trial, itertools.count(), False
        self.failure: Failure | None = None
        self.journal, self.deadline = "", float("inf")

    def note(self, failure: Failure) -> None:
        journal = self.trial.journal.text()
        if not self.failure or journal.count("\n") <= self.journal.count("\n"):
            self.failure, self.journal = failure, journal
        self.deadline = min(self.deadline, time.monotonic() + _SECONDS_TO_SHRINK)


class Machine(RuleBasedStateMachine):
    def __init__(self, search: Search) -> None:
        super().__init__()
        if time.monotonic() > search.deadline:
            raise _Enough
        self.search, self.has_failed = search, False
        self.model: dict[str, bytes | Kind] = {}
        self.latest = "a"
        self.t = search.trial.within(str(next(search.numbers)))
        self.t.journal.clear()

    @contextlib.contextmanager
    def step(self) -> Iterator[None]:
        try:
            with if_supported():
                yield
        except Failure as failure:
            self.has_failed = True
            self.search.note(failure)
            raise
        finally:
            self.t.release()

    def place(self, path: str) -> str:
        if any(isinstance(self.model.get(above), bytes) for above in trees.ancestors(path)):
            return "through_file"
        if path not in self.model:
            return "missing" if set(trees.ancestors(path)) <= set(self.model) else "missing_parent"
        if self.model[path] is not DIR:
            return "file"
        return "full_dir" if trees.children(self.model, path) else "empty_dir"

    def call(self, op: str, **uses: str) -> Any:
        """Call `op` on each use's path, and return its answer if it succeeded.

        No call is made whose effect the contract leaves open.
        """
        places = {use: self.place(path) for use, path in uses.items()}
        codes = [allowed(use, place, self.t.ops.traits) for use, place in places.items()]
        by_the_letter = [allowed(use, place, ()) for use, place in places.items()]
        if any(
            OK in ours and ours != strict for ours, strict in zip(codes, by_the_letter, strict=True)
        ):
            return None
        answer = self.t.attempt(op, *uses.values())
        return answer if answer.expect(*(set().union(*codes) - {OK} or {OK})).ok else None

    def remove(self, path: str) -> None:
        self.model = {p: e for p, e in self.model.items() if path not in (p, *trees.ancestors(p))}

    @initialize(tree=strategies.sampled_from([{}, {"a": 7, "d/a": 5000}, {"ab": 1, "d/e/a": 7}]))
    def start(self, tree: trees.Tree) -> None:
        with self.step():
            for path, entry in trees.spelled_out(tree).items():
                if isinstance(entry, bytes):
                    self.t.write(path, entry)
                else:
                    self.t.call("create_dir", path)
                self.model[path] = entry

    @rule(path=_paths, calls=_writer_calls)
    def write(self, path: str, calls: list[int | str]) -> None:
        self._write("new_writable_file", path, b"", calls)

    @rule(path=_paths, calls=_writer_calls)
    def append(self, path: str, calls: list[int | str]) -> None:
        old = self.model.get(path)
        self._write("new_appendable_file", path, old if isinstance(old, bytes) else b"", calls)

    def _write(self, op: str, path: str, content: bytes, calls: list[int | str]) -> None:
        with self.step():
            if not (opened := self.call(op, **{op: path})):
                return
            with opened.value as writer:
                for call in calls:
                    with if_supported():
                        if isinstance(call, int):
                            writer.append(piece := noise(call, len(content)))
                            content += piece
                        elif call == "tell":
                            writer.expect_position(len(content))
                        elif call == "flush":
                            writer.flush()
                        else:
                            writer.sync()
                            self.t.expect_content(path, content)
            self.model[path], self.search.has_changed_anything = content, True
            self.latest = path

    @rule(
        path=_paths,
        spans=strategies.lists(strategies.tuples(_sizes, _sizes), min_size=1, max_size=3),
    )
    def read(self, path: str, spans: list[tuple[int, int]]) -> None:
        with self.step():
            if isinstance(content := self.model.get(path), bytes):
                reader = self.t.reader(path)
                for offset, size in spans:
                    reader.expect(content, offset, size)

    @rule(path=_paths)
    def look(self, path: str) -> None:
        with self.step():
            if self.call("path_exists", path_exists=path):
                if isinstance(content := self.model[path], bytes):
                    self.t.expect_size(path, len(content))
                else:
                    self.t.expect_children(path, trees.children(self.model, path))

    @rule(path=_paths)
    def create_dir(self, path: str) -> None:
        with self.step():
            if self.call("create_dir", create_dir=path):
                self.model[path] = DIR

    @rule(
        path=_paths_or_latest,
        op=strategies.sampled_from(["delete_file", "delete_dir", "delete_recursively"]),
    )
    def delete(self, path: str | None, op: str) -> None:
        path = path or self.latest
        with self.step():
            if self.call(op, **{op: path}):
                self.remove(path)

    @rule(source=_paths_or_latest, to=_paths, verb=strategies.sampled_from(["copy", "rename"]))
    def transfer(self, source: str | None, to: str, verb: str) -> None:
        source = source or self.latest
        if source == to or DIR in (self.model.get(source), self.model.get(to)):
            return
        if source in trees.ancestors(to):
            return
        with self.step():
            if self.call(f"{verb}_file", **{f"{verb}_from": source, f"{verb}_to": to}):
                self.model[to] = self.model[source]
                if verb == "rename":
                    self.remove(source)

    def teardown(self) -> None:
        if not self.has_failed:
            with self.step():
                self.t.expect_tree(self.model)


def compare_with_model(t: Trial) -> None:
    search = Search(t)
    settings = hypothesis.settings(
        max_examples=12 if t.has("publish_on_close") else 70,  # Each call there is a request.
        stateful_step_count=25,
        database=None,
        deadline=None,
        derandomize=False,
        phases=(Phase.generate, Phase.shrink),
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    seeded = hypothesis.seed(t.target.seed)(lambda: Machine(search))
    with tempfile.TemporaryDirectory() as home:
        set_hypothesis_home_dir(home)  # It would write to the working directory.
        try:
            run_state_machine_as_test(seeded, settings=settings)  # type: ignore[arg-type]
        except Exception, _Enough:
            if not search.failure:
                raise
    if search.failure:
        t.journal.clear()
        t.journal.note("the shortest failing sequence that was found:")
        t.journal.write(search.journal)
        raise search.failure
    if not search.has_changed_anything:
        raise Unsupported("the plugin cannot write files")
