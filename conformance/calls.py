"""Making one call to a plugin, on the record, and judging its answer."""

import re
import traceback
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from tffs.errors import Code, code_of
from tffs.ops import Reader, Writer

from .journal import Journal, show
from .results import Failure, Unsupported

OK, NOT_FOUND, REFUSED = Code.OK, Code.NOT_FOUND, Code.FAILED_PRECONDITION
ANY_ERROR = frozenset(Code) - {OK}
_CAUSE_SHOWN = 300


class Answer(NamedTuple):
    call: str
    code: Code
    value: Any = None
    error: Exception | None = None

    def __str__(self) -> str:
        if self.error:
            cause = getattr(self.error, "strerror", None) or repr(self.error)
            if len(cause) > _CAUSE_SHOWN:  # Between words, since half a secret would not be hidden.
                cause = re.sub(r"\S*\Z", "...", cause[:_CAUSE_SHOWN], count=1)
            return f"{self.code.name} ({cause})"
        has_value = self.value is not None and not isinstance(self.value, Reader | Writer)
        return f"{self.code.name}, {show(self.value)}" if has_value else self.code.name

    @property
    def ok(self) -> bool:
        return self.code is OK

    def expect(self, *codes: Code) -> Answer:
        if self.code not in codes:
            raise Failure(f"{self.call} gave the wrong status", either(codes), str(self))
        return self

    def result(self) -> Any:
        return self.expect(OK).value


class Caller:
    def __init__(self, journal: Journal, implements: Callable[[str], bool]) -> None:
        self.journal, self._implements = journal, implements

    def __call__(self, op: str, call: str, function: Callable[[], Any]) -> Answer:
        """Run `function`, which is `op` and reads as `call`. It may give its own `Answer`."""
        key = self.journal.begin(call)
        try:
            value = function()
            answer = value if isinstance(value, Answer) else Answer(call, OK, value)
        except Exception as error:
            answer = Answer(call, code_of(error), error=error)
            if not isinstance(error, OSError | NotImplementedError):
                traceback.print_exc()
            error.__traceback__ = None  # Its frames would keep buffers and files alive.
        self.journal.end(key, str(answer))
        # An op that works in the simplest case cannot call itself unimplemented in a harder one.
        if answer.code is Code.UNIMPLEMENTED and not self._implements(op):
            raise Unsupported(f"{op}: {answer}")
        return answer


def either(codes: Collection[Code]) -> str:
    if len(codes) > len(Code) / 2:
        return "any status but " + " or ".join(code.name for code in Code if code not in codes)
    return " or ".join(code.name for code in sorted(codes))


def check(what: str, came: object, *expected: object) -> None:
    """Fail unless what came is one of the expected values."""
    if came in expected:
        return
    wanted, found = " or ".join(map(show, expected)), show(came)
    if isinstance(came, bytes) and isinstance(first := expected[0], bytes):
        at = _first_difference(came, first)
        if max(len(came), len(first)) > 24:
            wanted += f", at offset {at:,} {first[at : at + 8]!r}"
            found += f", at offset {at:,} {came[at : at + 8]!r}"
    elif isinstance(came, list) and isinstance(first := expected[0], list):
        lacking, extra = _without(first, came), _without(came, first)
        found += f"; lacks {show(lacking)}" * bool(lacking) + f"; adds {show(extra)}" * bool(extra)
    raise Failure(f"{what} is wrong", wanted, found)


def _first_difference(one: bytes, other: bytes) -> int:
    start = 0
    while one[start : start + 4096] == other[start : start + 4096]:
        start += 4096
    return next(i for i in range(start, start + 4096) if one[i : i + 1] != other[i : i + 1])


def _without(items: list[Any], others: list[Any]) -> list[Any]:
    known = set(map(repr, others))
    return [item for item in items if repr(item) not in known]
