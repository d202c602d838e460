"""One HTML page, with no script and no other file, that shows runs side by side."""

from collections.abc import Sequence
from html import escape
from importlib import resources

from .. import catalog
from ..results import Result, Run, Verdict


def render(runs: Sequence[Run]) -> str:
    by_id = [{result.id: result for result in run.results} for run in runs]
    contracts = {result.id: result.contract for run in runs for result in run.results}
    order = {id: index for index, id in enumerate(catalog.cases())}
    areas: dict[str, list[str]] = {}
    for id in sorted(contracts, key=lambda id: order.get(id, len(order))):
        row = _row(id, contracts[id], [results.get(id) for results in by_id])
        areas.setdefault(id.partition(".")[0], []).append(row)
    bodies = "".join(
        f'<tbody><tr class="area"><th colspan="{len(runs) + 1}">{escape(area)}</th></tr>\n'
        f"{''.join(rows)}</tbody>"
        for area, rows in areas.items()
    )
    head = "".join(f'<th scope="col">{escape(run.name)}</th>' for run in runs)
    table = f"<thead><tr><th>Case</th>{head}</tr></thead><tbody>{_totals(runs)}</tbody>{bodies}"
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return template.replace("<!-- rows -->", table)


def _totals(runs: Sequence[Run]) -> str:
    rows = {"traits": [f"<td><small>{escape(' '.join(run.traits))}</small></td>" for run in runs]}
    for verdict in Verdict:
        counts = [run.counts[verdict] for run in runs]
        rows[verdict] = [f'<td class="{verdict if n else "absent"}">{n}</td>' for n in counts]
    return "".join(f"<tr><th>{name}</th>{''.join(cells)}</tr>\n" for name, cells in rows.items())


def _row(id: str, contract: str, results: list[Result | None]) -> str:
    pieces = escape(contract).split("`")
    words = "".join(f"<code>{text}</code>" if i % 2 else text for i, text in enumerate(pieces))
    kind = "bad" if any(result and result.is_bad for result in results) else "fine"
    cells = "".join(_cell(f"{id}-{column}", result) for column, result in enumerate(results))
    return f'<tr class="{kind}"><th scope="row"><b>{escape(id)}</b> {words}</th>{cells}</tr>\n'


def _cell(key: str, result: Result | None) -> str:
    if result is None:
        return '<td class="absent" title="Not run, or not part of this profile">&ndash;</td>'
    if not result.is_bad:
        title = f' title="{escape(result.message)}"' if result.message else ""
        return f'<td class="{result.verdict}"{title}>{result.verdict}</td>'
    button = f'<button popovertarget="{escape(key)}">{result.verdict}</button>'
    text = escape(f"{result.id}\n{result.explanation()}")
    return f'<td class="{result.verdict}">{button}<pre popover id="{escape(key)}">{text}</pre></td>'
