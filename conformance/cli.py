"""`tffs conformance`."""

import importlib.util
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from tffs.ops import PROFILES, TRAITS

from . import catalog
from .cases import machine
from .redaction import cleaned
from .reports import junit, page, saved, terminal
from .results import CannotRun, Run
from .session import DEFAULT_TIMEOUT, Session, StartCrashed
from .target import Target

_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)


class _CouldNotRun(click.ClickException):
    exit_code = 2


def _parse_options(_: click.Context, __: click.Parameter, words: Sequence[str]) -> dict[str, Any]:
    options = {}
    for name, equals, text in (word.partition("=") for word in words):
        if not (name and equals):
            raise click.BadParameter("write it as KEY=VALUE")
        try:
            options[name] = json.loads(text)
        except ValueError:
            options[name] = text
    return options


@click.command("conformance")
@click.argument("root", metavar="ROOT_URI", required=False)
@click.option(
    "--plugin",
    "plugins",
    metavar="LIB",
    multiple=True,
    help="The native library that serves the root's scheme.",
)
@click.option("--fsspec", is_flag=True, help="Judge the fsspec filesystem of the root's protocol.")
@click.option(
    "--option",
    "options",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_parse_options,
    help="An option of the filesystem. A value that is valid JSON is read as JSON.",
)
@click.option(
    "--profile",
    type=click.Choice(list(PROFILES)),
    help="Replace the traits that the plugin declares.",
)
@click.option(
    "--trait",
    "traits",
    type=click.Choice(list(TRAITS)),
    multiple=True,
    metavar="TRAIT",
    help=f"Declare one more trait: {', '.join(TRAITS)}.",
)
@click.option("--round-trip", is_flag=True, help="Export the plugin as a C table and judge that.")
@click.option(
    "-k",
    "--case",
    "wanted",
    metavar="PATTERN",
    multiple=True,
    help="Run only these cases: an id, an area such as sync, or a glob of ids.",
)
@click.option("--skip", "unwanted", metavar="PATTERN", multiple=True, help="Leave these cases out.")
@click.option("--list", "lists", is_flag=True, help="Show each case's id and contract, and stop.")
@click.option(
    "--prepare",
    "prepares",
    is_flag=True,
    help="Write the tree for --trait read_only under ROOT_URI, and stop.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=DEFAULT_TIMEOUT,
    show_default=True,
    metavar="SECONDS",
    help="A call that takes longer has hung.",
)
@click.option("--seed", default=0, help="The seed of the state machine and of threads' offsets.")
@click.option(
    "--baseline",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Ids of known failures. Only a change from it fails the run.",
)
@click.option("--update-baseline", is_flag=True, help="Write this run's failures to the baseline.")
@click.option("--junit-xml", type=_OUTPUT, help="Write the results as JUnit XML.")
@click.option("--json", "json_file", type=_OUTPUT, help="Write the results as JSON.")
@click.option("--html", type=_OUTPUT, help="Write the results as one HTML page.")
@click.option(
    "--beside",
    type=_INPUT,
    multiple=True,
    help="Add a JSON report to the HTML page. ROOT_URI may then be left out.",
)
@click.option("--name", help="The plugin's name in reports.")
@click.option(
    "-v", "--verbose", is_flag=True, help="Name every case, and show every failure in full."
)
def command(**given: Any) -> None:
    """Check a plugin against the contract, in a fresh folder under ROOT_URI.

    Exits with 0 if it passed, 1 if a case failed or crashed, and 2 if nothing could be checked.
    """
    try:
        sys.exit(_main(**given))
    except (CannotRun, OSError) as error:
        raise _CouldNotRun(cleaned(str(error), given["options"])) from None


def _main(
    *,
    root: str | None,
    plugins: Sequence[str],
    wanted: Sequence[str],
    unwanted: Sequence[str],
    lists: bool,
    prepares: bool,
    timeout: float,
    baseline: Path | None,
    update_baseline: bool,
    junit_xml: Path | None,
    json_file: Path | None,
    html: Path | None,
    beside: Sequence[Path],
    name: str | None,
    verbose: bool,
    **target_fields: Any,
) -> int:
    cases = catalog.select(wanted, unwanted)
    if lists:
        click.echo("\n".join(f"{case.id}\t{case.contract}" for case in cases))
        return 0
    for is_wrong, advice in (
        (beside and not html, "--beside needs --html"),
        (update_baseline and not baseline, "--update-baseline needs --baseline"),
        (len(plugins) + target_fields["fsspec"] > 1, "give one --plugin, or --fsspec"),
        (root is None and not beside, "ROOT_URI is missing"),
    ):
        if is_wrong:
            raise click.UsageError(advice)
    others = [saved.read_json(path) for path in beside]
    writers: list[tuple[Path | None, Callable[[Run], str]]] = [
        (junit_xml, junit.render),
        (json_file, saved.to_json),
        (html, lambda run: page.render([run, *others])),
    ]
    if root is None:
        _write(html, page.render(others))
        return 0
    target = Target(root, plugins[0] if plugins else None, **target_fields)
    if prepares:
        click.echo(f"Wrote {Session(target, timeout).prepare()}")
        return 0
    is_new = update_baseline and baseline and not baseline.exists()
    known = saved.read_baseline(baseline) if baseline and not is_new else set()
    for path, _ in writers:  # Fails early, and leaves no older report to be taken for this run's.
        _write(path, "")
    run = _run(target, cases, timeout, name, verbose)
    if update_baseline and baseline:
        known -= {result.id for result in run.results}
        known |= {result.id for result in run.results if result.is_bad}
        _write(baseline, saved.to_baseline(known, baseline))
    for result in run.results:
        result.in_baseline = result.id in known
    for path, render in writers:
        if path:
            _write(path, render(run))
    click.echo(terminal.render(run, verbose))
    if run.exit_code == 2:
        raise CannotRun("no case passed, so nothing was shown to work")
    return run.exit_code


def _run(
    target: Target, cases: list[catalog.Case], timeout: float, name: str | None, verbose: bool
) -> Run:
    if any(case.id == machine.ID for case in cases) and not importlib.util.find_spec("hypothesis"):
        raise CannotRun(f"install tffs with its extra, tffs[conformance], or --skip {machine.ID}")
    session = Session(target, timeout)
    root = cleaned(target.root_uri, target.options)
    run = Run(cleaned(name or target.scheme, {}), root, [])
    try:
        with session:
            run.traits = sorted(session.traits - {catalog.ON_DISK})
            cases = [case for case in cases if case.applies_to(session.traits)]
            click.echo(f"Checking {root} ({', '.join(run.traits) or 'posix'})")
            run.results = terminal.with_progress(cases, session.run, verbose)
    except StartCrashed as crash:
        run.results.append(crash.result)
    return run


def _write(path: Path | None, text: str) -> None:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
