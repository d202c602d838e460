"""The calls of one case, written down before they are made, so that a crash cannot lose them."""

import fcntl
import itertools
import os
import reprlib
import tempfile

_HEAD, _TAIL = 8, 32

_brief = reprlib.Repr()
_brief.maxstring, _brief.maxother, _brief.maxlist, _brief.maxtuple = 90, 120, 12, 12


def show(value: object) -> str:
    """A value in one short line."""
    if isinstance(value, bytes | bytearray | memoryview):
        return repr(bytes(value)) if len(value) <= 24 else f"<{len(value):,} bytes>"
    return _brief.repr(value)


class Spool:
    """A nameless file that forked processes append to and their parent reads."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        fcntl.fcntl(self.file, fcntl.F_SETFL, os.O_APPEND)

    def size(self) -> int:
        return os.fstat(self.file.fileno()).st_size

    def text(self, limit: int | None = None) -> str:
        """All that was written, or the last `limit` bytes of it."""
        size = self.size()
        count = min(size, limit or size)
        return os.pread(self.file.fileno(), count, size - count).decode(errors="backslashreplace")

    def write(self, text: str) -> None:
        self.file.write(text.encode(errors="backslashreplace"))

    def clear(self) -> None:
        self.file.truncate(0)


class Journal(Spool):
    """A call and its answer are two lines with one key, since threads make calls side by side."""

    _keys = itertools.count()

    def begin(self, call: str) -> str:
        key = f"{os.getpid()}.{next(self._keys)}"
        self.write(f"{key} {call}\n")
        return key

    def end(self, key: str, answer: str) -> None:
        self.write(f"{key}  -> {' '.join(answer.splitlines())}\n")

    def note(self, remark: str) -> None:
        self.begin(f"# {remark}")

    def calls(self) -> list[str]:
        """The calls so far, without the middle of a long list."""
        merged: dict[str, str] = {}
        for line in self.text().split("\n")[:-1]:
            key, _, part = line.partition(" ")
            merged[key] = merged.get(key, "") + part
        lines = list(merged.values())
        if len(lines) > _HEAD + _TAIL + 1:
            lines[_HEAD:-_TAIL] = [f"# {len(lines) - _HEAD - _TAIL:,} more calls"]
        return lines

    def unanswered(self) -> str:
        """The last call, if it has not returned."""
        last = self.text(limit=1024).rstrip("\n").rpartition("\n")[2].partition(" ")[2]
        return "" if last.startswith((" ->", "#")) else last
