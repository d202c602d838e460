"""The contract as a page of the docs: python -m tffs.conformance.reports.contract"""

import itertools

from tffs.ops import PROFILES, TRAITS

from .. import catalog
from ..cases import AREAS

_INTRODUCTION = """\
# The contract

Each of the {count} sentences below is a case of the [conformance suite](conformance.md). This page
is generated from the cases:

```text
python -m tffs.conformance.reports.contract > docs/contract.md
```

## Traits

The `posix` profile has no traits: it is the ABI to the letter. A plugin that declares a trait is
held to the trait's sentence in place of the letter.

| Trait | Meaning | In `object-store` |
|---|---|---|"""

_LEGEND = f"""
The last column of each table below says where a case runs. `with` and `without` name a trait.
`{catalog.ON_DISK}` is not declared: it holds for a plugin that stores each file at its local path,
where the suite can see the disk behind it. Only the cases marked `reads` run on a `read_only`
plugin."""


def render() -> str:
    cases = catalog.cases().values()
    lines = [_INTRODUCTION.format(count=len(cases))]
    for trait, meaning in TRAITS.items():
        lines.append(f"| `{trait}` | {meaning} | {'yes' * (trait in PROFILES['object-store'])} |")
    lines.append(_LEGEND)
    for area, members in itertools.groupby(cases, lambda case: case.area):
        title = (AREAS[area].__doc__ or area).splitlines()[0].rstrip(".")
        lines += ["", f"## {title}", "", "| Case | Contract | Runs |", "|---|---|---|"]
        lines += [f"| `{case.id}` | {case.contract} | {_conditions(case)} |" for case in members]
    return "\n".join(lines) + "\n"


def _conditions(case: catalog.Case) -> str:
    words = [f"with `{case.when}`"] * bool(case.when) + [f"without `{case.unless}`"] * bool(
        case.unless
    )
    return ", ".join(words + ["reads"] * case.only_reads)


if __name__ == "__main__":
    print(render(), end="")
