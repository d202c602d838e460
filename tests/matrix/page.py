"""The text of docs/matrix.md."""

import subprocess
import sys
from collections import Counter
from importlib.metadata import distributions

from support.native import TENSORFLOW_IO
from support.servers import find_program

from matrix.reproductions import KINDS, kind_of
from tffs.conformance.cases import AREAS

TEXT = """\
# The matrix

How tffs's plugins, tensorflow-io's (`tfio`), s3fs and gcsfs fare in the
[conformance suite](conformance.md). One command regenerates this page in about twenty minutes, and
writes every case's result and calls to `build/matrix/matrix.html`:

```text
PYTHONPATH=tests python -m matrix
```

It needs the packages of the tests, `azure-storage-blob`, `minio` and Azurite
(`npm install -g azurite`). Every server runs on loopback, and Azurite with telemetry off.

## Results

{totals}

Cases passed in each area, of those that passed, failed or crashed:

{areas}

The contract is TensorFlow's header plus tffs's own rules, which s3fs and gcsfs never promised to
keep. One defect can fail many cases, so the kinds below say more than the counts do.

## Kinds of failure

Each kind has a reproduction of a few lines in `tests/matrix/reproductions.py`. It calls the plugin
directly, with no suite and no defaults, and uses the service's own SDK to set up and to look at the
store. The command writes this page only if every reproduction succeeds on every plugin named for
it, and every failed case belongs to a kind. A case that meets two defects counts under one.

{kinds}

The heap overflow of tfio gs also happens inside TensorFlow 2.16.2. AddressSanitizer shows one
network read of 61 KiB being copied into a smaller buffer. The emulator speaks plain HTTP; TLS
delivers at most 16 KiB at a time, so the real service may never set it off.

## Set-up

| Columns | Server |
|---|---|
| tffs s3, tfio s3, s3fs | {minio} |
| tffs gs, tfio gs, gcsfs | fake-gcs-server, behind a relay that enforces GCS's conditions |
| tfio az | Azurite {azurite} |
| tfio http | Flask's static files, with ranges |

The object stores are held to the `object-store` profile: tensorflow-io's with `lazy_open`, and s3fs
and gcsfs without `pinned_reads`. tfio http has `read_only`, `lazy_open` and `flat_names`.

The versions are {versions}. tfio gs has its default cache settings. s3fs and gcsfs are judged
through tffs's [fsspec wrapper](fsspec.md), which adds the checks that fsspec leaves open and clears
their listing caches; fsspec has no `sync`, so those cases are unsupported. None of this ran on the
real services.
"""


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def score(run, area):
    results = [r for r in run.results if r.id.startswith(f"{area}.") and r.verdict != "unsupported"]
    passed = sum(not result.is_bad for result in results)
    cell = f"{passed}/{len(results)}" if results else "-"
    return cell if passed == len(results) else f"**{cell}**"


def version_of(program, word):
    command = [find_program(program), "--version"]
    return subprocess.run(command, capture_output=True, text=True).stdout.split()[word]


def render(runs):
    names = [run.name for run in runs]
    failures = Counter(
        (kind_of(run.name, r), run.name) for run in runs for r in run.results if r.is_bad
    )
    kinds = []
    for kind in KINDS:
        if counts := [f"{c}: {failures[kind, c]}" for c in kind.columns if failures[kind, c]]:
            kinds.append([kind.says, ", ".join(counts), f"`{kind.name}`"])
    return TEXT.format(
        totals=table(["", *names], [[v, *(run.counts[v] for run in runs)] for v in runs[0].counts]),
        areas=table(
            ["Area", *names], [[area, *(score(run, area) for run in runs)] for area in AREAS]
        ),
        kinds=table(["What happens", "Cases", "Reproduction"], kinds),
        minio=f"MinIO {version_of('minio', 2)}",
        azurite=version_of("azurite-blob", 0),
        versions=", ".join(
            f"{package.name} {package.version}"
            for name in ("tensorflow-io", "s3fs", "gcsfs")
            for package in distributions(name=name, path=[str(TENSORFLOW_IO), *sys.path])
        ),
    )
