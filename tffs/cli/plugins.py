"""plugins: what serves each scheme."""

import json
from typing import Any

import click

from tffs import registry, table, uris
from tffs.cli import output
from tffs.cli.arguments import URI
from tffs.ops import OP_NAMES


@click.command()
@click.option("--plugin", multiple=True, type=URI, metavar="LIB", help="Show this native plugin.")
@click.option("--json", "as_json", is_flag=True, help="Print one object.")
@click.argument("schemes", metavar="[SCHEME]...", nargs=-1)
def plugins(schemes: tuple[str, ...], plugin: tuple[str, ...], as_json: bool) -> None:
    """Show where each scheme comes from, its ops, and why any plugin failed to load.

    An op is the plugin's own, a default that is built from other ops, or missing.
    """
    loaded = [name for library in plugin for name in registry.load_plugin(library, replace=True)]
    named = [uris.canonical_scheme(scheme.removesuffix("://")) for scheme in schemes]
    found = {scheme: _inspect(scheme) for scheme in named or loaded or registry.providers()}
    failures = list(registry.failures().values())
    if as_json:
        output.show(json.dumps({"schemes": found, "failures": failures}))
        return
    _show_table([[f"{scheme}://", facts["origin"]] for scheme, facts in found.items()])
    if working := {scheme: facts["ops"] for scheme, facts in found.items() if "ops" in facts}:
        output.show()
        rows = [[op, *(ops[op] for ops in working.values())] for op in OP_NAMES]
        _show_table([["op", *working], *rows])
    failures += [f"{s}:// cannot start: {f['error']}" for s, f in found.items() if "error" in f]
    if failures:
        output.show_rows([[], *([failure] for failure in failures)])


def _inspect(scheme: str) -> dict[str, Any]:
    origin = registry.provider(scheme).origin
    try:
        ops = registry.table(scheme)
    except Exception as error:  # One plugin that cannot start must not hide the others.
        return {"origin": origin, "error": str(error)}
    origins = {op: table.origin(ops, op) for op in OP_NAMES}
    return {"origin": origin, "traits": sorted(ops.traits), "ops": origins}


def _show_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    output.show_rows(["  ".join(map(str.ljust, row, widths, strict=True)).rstrip()] for row in rows)
