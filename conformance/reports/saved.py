"""Runs in files: JSON with everything, and the baseline with the ids of known failures."""

import json
from dataclasses import asdict
from pathlib import Path

from .. import catalog
from ..results import CannotRun, Result, Run, Verdict


def to_json(run: Run) -> str:
    return json.dumps({"counts": run.counts, **asdict(run)}, indent=1) + "\n"


def read_json(path: Path) -> Run:
    try:
        data = json.loads(path.read_bytes())
        results = [Result(**{**r, "verdict": Verdict(r["verdict"])}) for r in data["results"]]
        return Run(data["name"], data["root"], data["traits"], results)
    except (ValueError, KeyError, TypeError) as error:
        raise CannotRun(f"{path} is not a report that --json wrote: {error!r}") from None


def to_baseline(ids: set[str], path: Path) -> str:
    """The next text of the baseline at `path`. The lines that stay keep their comments."""
    old = _lines(path) if path.exists() else ["# Cases that are known to fail."]
    kept = [line for line in old if _id_in(line) in ids or not _id_in(line)]
    return "".join(f"{line}\n" for line in [*kept, *sorted(ids - set(map(_id_in, kept)))])


def read_baseline(path: Path) -> set[str]:
    ids = set(map(_id_in, _lines(path))) - {""}
    if unknown := sorted(ids - catalog.cases().keys()):
        raise CannotRun(f"the baseline {path} lists {unknown[0]!r}, which is not a case")
    return ids


def _lines(path: Path) -> list[str]:
    return path.read_text("utf-8", "replace").splitlines()


def _id_in(line: str) -> str:
    return line.partition("#")[0].strip()
