"""Open files as cases use them. Every read and append is also checked for misuse of its buffer."""

from typing import Any, Self

from tffs.errors import Code, from_status

from .calls import OK, Answer, Caller, check
from .journal import show
from .results import Failure

_GUARD = b"\xa5" * 4096


class Handle:
    def __init__(self, caller: Caller, raw: Any, name: str, still_open: set[Handle]) -> None:
        self.raw, self._caller, self._name, self._still_open = raw, caller, name, still_open
        still_open.add(self)

    def attempt(self, op: str, *args: object) -> Answer:
        call = f"{self._name}.{op}({', '.join(map(show, args))})"
        return self._caller(op, call, lambda: getattr(self.raw, op)(*args))

    def cleanup(self) -> None:
        if self in self._still_open:
            self._still_open.remove(self)
            self.attempt("cleanup").result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:  # After a failure the trial releases it, off the record.
            self.finish()

    def finish(self) -> None:
        self.cleanup()


class Reading(Handle):
    def attempt_read(self, offset: int, size: int) -> Answer:
        """The answer's value is the bytes read. The end of the file counts as OK."""
        memory = bytearray(_GUARD[:1]) * (size + 2 * len(_GUARD))
        buffer = memoryview(memory)[len(_GUARD) : -len(_GUARD)]
        call = f"{self._name}.read(offset={offset}, n={size})"
        answer = self._caller("read", call, lambda: self._read(call, offset, buffer))
        for side, guard in (("before", memory[: len(_GUARD)]), ("after", memory[-len(_GUARD) :])):
            if changed := len(_GUARD) - guard.count(_GUARD[0]):
                came = f"{changed} bytes changed {side} the buffer"
                raise Failure(f"{call} wrote outside its buffer", "guard bytes intact", came)
        if answer.error:
            return answer
        count = answer.value
        if not (isinstance(count, int) and 0 <= count <= size):
            raise Failure(f"{call} gave an impossible count", f"0 to {size}", show(count))
        answer.expect(OK if count == size else Code.OUT_OF_RANGE)
        return Answer(call, OK, bytes(buffer[:count]))

    def _read(self, call: str, offset: int, buffer: memoryview) -> Answer:
        """The count and status as the ABI has them. A Python reader's status follows its count."""
        if not hasattr(self.raw, "read_with_status"):
            count = self.raw.read(offset, buffer)
            return Answer(call, OK if count == len(buffer) else Code.OUT_OF_RANGE, count)
        count, code = self.raw.read_with_status(offset, buffer)
        if code not in (OK, Code.OUT_OF_RANGE):
            self.raw.read(offset, buffer)  # Raises the same error, with its message.
            raise from_status(code, "")
        return Answer(call, code, count)

    def expect(self, content: bytes, offset: int = 0, size: int | None = None) -> None:
        """Read part of a file that holds `content`: by default all, and one byte more."""
        size = len(content) + 1 if size is None else size
        answer, expected = self.attempt_read(offset, size), content[offset : offset + size]
        if answer.error:
            status = OK if len(expected) == size else Code.OUT_OF_RANGE
            raise Failure(f"{answer.call} failed", f"{status.name}, {len(expected)}", str(answer))
        check(f"the data of {answer.call}", answer.value, expected)


class Writing(Handle):
    def attempt_append(self, data: bytes) -> Answer:
        # No NUL follows the data, and the buffer is reused at once, as a caller may do.
        memory = bytearray(data) + _GUARD
        answer = self.attempt("append", memoryview(memory)[: len(data)])
        check(f"the caller's buffer after {answer.call}", bytes(memory), data + _GUARD)
        memory[:] = _GUARD[:1] * len(memory)
        return answer

    def append(self, *pieces: bytes) -> None:
        for piece in pieces:
            self.attempt_append(piece).result()

    def expect_position(self, position: int) -> None:
        answer = self.attempt("tell")
        check(answer.call, answer.result(), position)

    def flush(self) -> None:
        self.attempt("flush").result()

    def sync(self) -> None:
        self.attempt("sync").result()

    def close(self) -> None:
        self.attempt("close").result()

    def finish(self) -> None:
        self.close()
        self.cleanup()
