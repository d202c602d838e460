"""What a case works with: a plugin, a folder of its own, and ways to say what must be so."""

import contextlib
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tffs import parallel, table, uris

from . import simplest, trees
from .calls import NOT_FOUND, OK, Answer, Caller, check
from .fence import NEW_WRITER, ON_MANY_PATHS, ON_TWO_PATHS
from .handles import Handle, Reading, Writing
from .journal import Journal, show
from .results import Unsupported
from .target import Target
from .trees import DIR, Tree

_MOST_ENTRIES = 1_000_000  # A listing that never ends must not fill the memory.


@dataclass
class Trial:
    """Paths are relative to the trial's folder, and "" is the folder itself."""

    target: Target
    ops: table.Table
    run_folder: str
    folder: str
    journal: Journal
    elsewhere: Callable[..., None]
    """Runs `step(trial, *args)` in a new process, with a new plugin, then kills that process."""
    tolerates_unimplemented: bool = False
    _handles: set[Handle] = field(default_factory=set, init=False)

    def has(self, trait: str) -> bool:
        return trait in self.ops.traits

    def need_own(self, op: str) -> None:
        if op not in self.ops.own:
            raise Unsupported(f"left to its default: the plugin has no {op} of its own")

    def uri(self, path: str) -> str:
        return uris.join(self.folder, path) if path else self.folder

    def on_disk(self, path: str = "") -> Path:
        return Path(uris.split(self.uri(path))[1])

    def within(self, path: str) -> Trial:
        """A trial in a new folder below this one."""
        below = replace(self, folder=self.uri(path))
        below._handles = self._handles
        below.make_parent("")
        return below

    # Calls.

    def attempt(self, op: str, *args: Any, **options: Any) -> Answer:
        """Call an op on paths. A writer or reader in the answer is wrapped, and released later."""
        count = 2 if op in ON_TWO_PATHS else 1
        paths = [[*map(self.uri, a)] if op in ON_MANY_PATHS else self.uri(a) for a in args[:count]]
        words = [*map(show, args), *(f"{name}={value!r}" for name, value in options.items())]

        function = getattr(self.ops, op)
        if op == "get_children":  # The loader would tidy a native plugin's listing.
            function = getattr(self.ops.plugin, "raw_children", function)

        def call() -> Any:
            value = function(*paths, *args[count:], **options)
            return list(itertools.islice(value, _MOST_ENTRIES)) if op == "scan" else value

        answer = self.record(op, f"{op}({', '.join(words)})", call)
        if answer.ok and op in (*NEW_WRITER, "new_random_access_file"):
            kind, role = (Writing, "writer") if op in NEW_WRITER else (Reading, "reader")
            handle = kind(self.record, answer.value, f"{role}[{show(args[0])}]", self._handles)
            return answer._replace(value=handle)
        if op == "path_exists" and answer.ok and not answer.value:
            return Answer(answer.call, NOT_FOUND)
        return answer

    def call(self, op: str, *args: Any, **options: Any) -> Any:
        return self.attempt(op, *args, **options).result()

    @property
    def record(self) -> Caller:
        return Caller(self.journal, self._implements)

    def _implements(self, op: str) -> bool:
        return not self.tolerates_unimplemented and simplest.works(self, op)

    def reader(self, path: str) -> Reading:
        reader: Reading = self.call("new_random_access_file", path)
        return reader

    def writer(self, path: str, op: str = "new_writable_file") -> Writing:
        writer: Writing = self.call(op, path)
        return writer

    def appender(self, path: str) -> Writing:
        return self.writer(path, "new_appendable_file")

    def write(self, path: str, *pieces: bytes, op: str = "new_writable_file") -> None:
        with self.writer(path, op) as writer:
            writer.append(*pieces)

    def append(self, path: str, *pieces: bytes) -> None:
        self.write(path, *pieces, op="new_appendable_file")

    def attempt_read(self, path: str, size: int) -> Answer:
        """Open a file and read from its start: the first error, or the bytes."""
        opened = self.attempt("new_random_access_file", path)
        if not opened.ok:
            return opened
        reader: Reading = opened.value
        with reader:
            return reader.attempt_read(0, size)

    # Setting up and clearing away.

    def make_parent(self, path: str) -> None:
        """Make a directory for files to go in, which a store with implicit parents can spare."""
        try:
            self.call("create_dir", path)
        except Unsupported:
            if not self.has("implicit_parents"):
                raise

    def make(self, tree: Tree) -> None:
        full = trees.spelled_out(tree)
        for path, entry in full.items():
            if path not in tree:
                self.make_parent(path)
            elif entry is DIR:
                self.call("create_dir", path)

        def make_file(path: str) -> None:
            if isinstance(content := full[path], bytes):
                self.write(path, content)
            elif self.has("publish_on_close"):
                self.write(path, b"")
            else:
                self.writer(path)

        files = [path for path, entry in full.items() if entry is not DIR]
        parallel.each(make_file, files, self.ops.concurrency if len(files) > 20 else 1)

    def release(self) -> None:
        """Let go of every file that is still open."""
        for handle in list(self._handles):
            handle.cleanup()

    # Expectations.

    def expect(self, op: str, path: Any, *values: object) -> None:
        answer = self.attempt(op, path)
        check(answer.call, answer.result(), *values)

    def expect_content(self, path: str, *contents: bytes) -> None:
        """The file holds one of `contents`."""
        found = self.attempt_read(path, max(map(len, contents)) + 1).result()
        check(f"the content of {show(path)}", found, *contents)

    def expect_size(self, path: str, size: int) -> None:
        stat = self.call("stat", path)
        check(f"whether {show(path)} is a directory", stat.is_dir, False)
        check(f"the size of {show(path)}", stat.size, size)

    def expect_absent(self, path: str) -> None:
        self.attempt("path_exists", path).expect(NOT_FOUND)

    def expect_children(self, path: str, names: list[str]) -> None:
        answer = self.attempt("get_children", path)
        check(answer.call, sorted(answer.result()), sorted(names))

    def expect_tree(self, tree: Tree) -> None:
        """The folder holds `tree` and nothing else, as far as the plugin's ops can show."""
        full = trees.spelled_out(tree)
        for path, entry in {"": DIR, **full}.items():
            with if_supported():
                if entry is not DIR:
                    self.expect_content(path, entry if isinstance(entry, bytes) else b"")
                elif full or not self.has("implicit_directories"):
                    self.expect_children(path, trees.children(full, path))
                elif (answer := self.attempt("get_children", "").expect(OK, NOT_FOUND)).ok:
                    check(answer.call, answer.value, [])


def if_supported() -> contextlib.suppress:
    """For a further check that a plugin with few ops may be spared."""
    return contextlib.suppress(Unsupported)
