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


def to_baseline(ids: set[str]) -> str:
    return "".join(f"{line}\n" for line in ["# Cases that are known to fail.", *sorted(ids)])


def read_baseline(path: Path) -> set[str]:
    lines = path.read_text("utf-8", "replace").splitlines()
    ids = {line.partition("#")[0].strip() for line in lines} - {""}
    if unknown := sorted(ids - catalog.cases().keys()):
        raise CannotRun(f"the baseline {path} lists {unknown[0]!r}, which is not a case")
    return ids
