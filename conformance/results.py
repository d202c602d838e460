"""What came of a case, and of a run."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    CRASHED = "crashed"
    """The plugin's process died or stopped answering."""
    UNSUPPORTED = "unsupported"
    """The plugin lacks an op that the case needs."""


class Failure(Exception):
    """The plugin broke the contract."""

    def __init__(self, what: str, expected: str, came: str) -> None:
        super().__init__(f"{what}\nexpected: {expected}\ncame:     {came}")


class Unsupported(Exception):
    """The case cannot be tried on this plugin."""


class CannotRun(Exception):
    """No case can be tried."""


@dataclass
class Result:
    id: str
    contract: str
    verdict: Verdict
    message: str = ""
    calls: list[str] = field(default_factory=list)
    stderr: str = ""
    rerun: str = ""
    seconds: float = 0.0
    in_baseline: bool = False

    @property
    def is_bad(self) -> bool:
        return self.verdict in (Verdict.FAILED, Verdict.CRASHED)

    @property
    def is_surprise(self) -> bool:
        """A failure that the baseline does not list, or one that it lists and that is gone."""
        return self.is_bad != self.in_baseline

    @property
    def summary(self) -> str:
        if self.in_baseline and not self.is_bad:
            return f"unexpectedly {self.verdict}: take it out of the baseline"
        return "; ".join(" ".join(line.split()) for line in self.message.splitlines()[:3])

    def explanation(self) -> str:
        sections = {"calls": "\n".join(self.calls), "stderr": self.stderr, "rerun": self.rerun}
        lines = [self.contract, "", self.message if self.is_bad else self.summary]
        for title, text in sections.items():
            lines += ["", f"{title}:", *(f"  {line}" for line in text.splitlines())] if text else []
        return "\n".join(lines)


@dataclass
class Run:
    name: str
    root: str
    traits: list[str]
    results: list[Result] = field(default_factory=list)

    @property
    def counts(self) -> dict[Verdict, int]:
        found = Counter(result.verdict for result in self.results)
        return {verdict: found[verdict] for verdict in Verdict}

    @property
    def exit_code(self) -> int:
        if any(result.is_surprise for result in self.results):
            return 1
        return 0 if self.counts[Verdict.PASSED] else 2
