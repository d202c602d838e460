"""The suite's folder under the root: making it, finding a prepared one, and removing it."""

import contextlib
import os
import shutil

from tffs import uris
from tffs.errors import Code

from . import catalog
from .calls import NOT_FOUND, Answer
from .results import CannotRun, Failure, Unsupported
from .trial import Trial, if_supported

PREPARED = "tffs-conformance-tree"
"""The folder that `--prepare` fills for read-only plugins."""
_LAST_PREPARED = "complete"

_FAULTS_OF_THE_PLACE = {
    *(NOT_FOUND, Code.PERMISSION_DENIED, Code.UNAUTHENTICATED, Code.UNAVAILABLE),
    *(Code.DEADLINE_EXCEEDED, Code.RESOURCE_EXHAUSTED, Code.INVALID_ARGUMENT),
}
_READ_ONLY_ADVICE = "for a read-only plugin, see --prepare and --trait read_only"


def fresh_name() -> str:
    return f"tffs-conformance-{os.urandom(6).hex()}"


def create(t: Trial) -> None:
    """Make the run's folder. If the plugin and not the place is at fault, the cases will say so."""
    root = t.target.root_uri
    if t.has("single_process"):  # Each process makes it as it starts.
        return
    try:
        answer = t.attempt("create_dir", "")
    except Unsupported as lack:
        if t.has("implicit_parents"):
            return
        raise CannotRun(f"cannot make a folder in {root}: {lack}; {_READ_ONLY_ADVICE}") from None
    if not answer.ok and (answer.code in _FAULTS_OF_THE_PLACE or not _root_is_directory(t)):
        raise CannotRun(f"cannot make a folder in {root}: {answer}")


def _root_is_directory(t: Trial) -> bool:
    root = t.target.root_uri
    return bool(t.record("", f"is_directory({root!r})", lambda: t.ops.is_directory(root)).value)


def stores_plainly(t: Trial) -> bool:
    """Whether a file lies at its local path, as it was written."""
    t.write("plain", b"plain")
    return t.on_disk("plain").read_bytes() == b"plain"


def prepare(t: Trial) -> None:
    """Write what each case that only reads is given, in a folder named after the case."""
    made = t.attempt("create_dir", "")
    if not made.ok:
        advice = "; remove it to write the tree again" * (made.code is Code.ALREADY_EXISTS)
        raise CannotRun(f"cannot make {t.folder}: {made}{advice}")
    for case in catalog.cases().values():
        if case.only_reads:
            below = t.within(case.id)
            below.make(case.given)
            below.release()
    t.write(_LAST_PREPARED, b"yes")


def find_prepared(t: Trial) -> None:
    answer: Answer | None = None
    with if_supported():
        answer = t.attempt("path_exists", _LAST_PREPARED)
    with if_supported():
        answer = answer if answer and answer.ok else t.attempt_read(_LAST_PREPARED, 3)
    if answer and answer.code in _FAULTS_OF_THE_PLACE:
        advice = "write it with `tffs conformance --prepare FOLDER`"
        raise CannotRun(f"cannot read the prepared tree {t.folder}: {answer}; {advice}")


def remove_from_disk(folder: str) -> bool:
    for parent, names, _ in os.walk(folder):  # A case that crashed may have left one locked.
        for path in (os.path.join(parent, name) for name in names):
            if not os.path.islink(path) and not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
    return not os.path.lexists(folder)


def remove(t: Trial) -> bool:
    """Delete the run's folder with the plugin's `delete_recursively`. Says whether it is gone."""
    with if_supported():
        t.attempt("delete_recursively", "")
    return _is_gone(t)


def remove_by_hand(t: Trial) -> bool:
    """The same with the plainest ops, for a plugin whose own way is broken."""
    pending = [""]
    directories: list[str] = []
    while pending and len(directories) < 10_000:
        directories.append(directory := pending.pop())
        for name in t.attempt("get_children", directory).value or ():
            with contextlib.suppress(OSError, Failure):
                path = uris.join_safely(directory, name.rstrip("/")).lstrip("/")
                t.attempt("delete_file", path)
                pending += [path] if t.attempt("get_children", path).ok else []
    for directory in reversed(directories):
        t.attempt("delete_dir", directory)
    return _is_gone(t)


def _is_gone(t: Trial) -> bool:
    return t.attempt("path_exists", "").code is NOT_FOUND
