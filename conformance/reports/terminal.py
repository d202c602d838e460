"""The report that a person reads in a terminal or a CI log."""

import itertools
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence

import click
from tqdm import tqdm

from ..catalog import Case
from ..results import Result, Run, Verdict

_COLOURS = {
    Verdict.PASSED: "green",
    Verdict.FAILED: "red",
    Verdict.CRASHED: "magenta",
    Verdict.UNSUPPORTED: "yellow",
}
_IN_FULL = 20


class _Bar(tqdm):  # type: ignore[type-arg]
    monitor_interval = 0  # Its thread would make forking unsafe.


def with_progress(
    cases: Sequence[Case], run: Callable[[Case], Result], verbose: bool
) -> list[Result]:
    """Run the cases, with a line for each area or each case, and a bar on a terminal."""
    results: list[Result] = []
    with _Bar(total=len(cases), unit="case", leave=False, disable=None) as bar:

        def say(line: str) -> None:
            with bar.external_write_mode():
                click.echo(line)

        for area, members in itertools.groupby(cases, lambda case: case.area):
            first = len(results)
            for case in members:
                bar.set_postfix_str(case.id)
                results.append(run(case))
                bar.update()
                if verbose:
                    say(headline(results[-1]))
            if not verbose:
                counts = Counter(result.verdict for result in results[first:])
                say(f"{area:8} {_in_words({v: counts[v] for v in Verdict if counts[v]})}")
    return results


def _in_words(counts: dict[Verdict, int]) -> str:
    return ", ".join(click.style(f"{n} {v}", _COLOURS[v] if n else None) for v, n in counts.items())


def headline(result: Result) -> str:
    known = " (known)" if result.in_baseline and result.is_bad else ""
    label = "UNEXPECTED PASS" if result.in_baseline and result.verdict is Verdict.PASSED else ""
    verdict = click.style(label or result.verdict.upper(), _COLOURS[result.verdict], bold=True)
    return f"{verdict}{known} {result.id}"


def render(run: Run, verbose: bool) -> str:
    surprises = [result for result in run.results if result.is_surprise]
    in_full = len(surprises) if verbose else _IN_FULL
    lines = []
    for result in surprises[:in_full]:
        lines += ["", headline(result), textwrap.indent(result.explanation(), "    ")]
    if surprises[in_full:]:
        lines += ["", "The rest in short; --verbose shows all in full:"]
        lines += [f"{headline(result)}: {result.summary}" for result in surprises[in_full:]]
    lines += ["", *_lacks(run), _totals(run)]
    return "\n".join(lines)


def _lacks(run: Run) -> list[str]:
    ids: dict[str, list[str]] = {}
    for result in run.results:
        if result.verdict is Verdict.UNSUPPORTED:
            ids.setdefault(result.message.partition(":")[0], []).append(result.id)
    return [
        f"unsupported, {reason}: {first}" + (f" and {len(others)} more" if others else "")
        for reason, (first, *others) in ids.items()
    ]


def _totals(run: Run) -> str:
    listed = [result.is_bad for result in run.results if result.in_baseline]
    baseline = f" (of the baseline, {sum(listed)} still fail and {listed.count(False)} do not)"
    seconds = sum(result.seconds for result in run.results)
    return f"{_in_words(run.counts)}{baseline if listed else ''} in {seconds:.1f} s"
