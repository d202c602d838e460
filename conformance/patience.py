"""How long to wait for a call before it counts as hung."""

from collections import Counter

_LEAST_FOR_A_CALL = 0.2
_LEAST_BETWEEN_CALLS = 3.0
_WALKS = ("delete_recursively", "get_matching_paths", "scan", "copy_tree", "rename_tree")
_FOR_REMOTE_WALK = 10
"""On a remote store, one call of an op that walks a tree may be a thousand requests."""


class Patience:
    """An op that has hung gets a quarter of the time at each further hang.

    Otherwise a plugin that hangs in every read would keep the suite waiting for hours. An op
    always gets twice as long as it has ever taken.
    """

    def __init__(self, timeout: float) -> None:
        self.timeout, self.is_remote = timeout, True
        self._hangs: Counter[str] = Counter()
        self._longest: dict[str, float] = {}

    def for_call(self, call: str) -> float:
        """The call "" is the time between calls, and those that are off the record."""
        op = _op_of(call)
        full = self.timeout * (_FOR_REMOTE_WALK if self.is_remote and op in _WALKS else 1)
        shortened = max(full * 0.25 ** self._hangs[op], 2 * self._longest.get(op, 0))
        return max(min(shortened, full), _LEAST_FOR_A_CALL if op else _LEAST_BETWEEN_CALLS)

    def answered(self, call: str, seconds: float) -> None:
        op = _op_of(call)
        self._longest[op] = max(self._longest.get(op, 0), seconds)

    def hung(self, call: str) -> str:
        """Count a hang, and say how long the wait was."""
        limit, op = self.for_call(call), _op_of(call)
        shortened = ", shortened since this op has hung before" if self._hangs[op] else ""
        self._hangs[op] += 1
        return f"no answer within the timeout of {limit:.1f} s{shortened}"


def _op_of(call: str) -> str:
    return call.partition("(")[0].rpartition(".")[2]
