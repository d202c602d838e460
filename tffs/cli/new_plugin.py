"""new-plugin: write a project from the files in templates/."""

import re
from pathlib import Path

import click
import fsspec

import tffs
from tffs import registry, uris
from tffs.cli import output
from tffs.fsspec import PREFIX, class_path

TEMPLATES = Path(__file__).with_name("templates")
HEADER = "filesystem_interface.h"

_COMMON = {
    "pyproject.toml": TEMPLATES / "common/pyproject.toml.in",
    "README.md": TEMPLATES / "common/README.md.in",
    ".gitignore": TEMPLATES / "common/gitignore.in",
    ".github/workflows/conformance.yml": TEMPLATES / "common/conformance.yml.in",
}
LAYOUTS = {
    "c": {
        "src/plugin.c": TEMPLATES / "c/plugin.c.in",  # A link to examples/c_plugin/example.c.
        # A copy, since a build's own environment has no tffs to ask. The ABI does not change.
        f"src/{HEADER}": Path(tffs.get_include(), HEADER),
        "src/@PACKAGE@/__init__.py": TEMPLATES / "c/__init__.py.in",
        "setup.py": TEMPLATES / "c/setup.py.in",
        **_COMMON,
    },
    "python": {"src/@PACKAGE@/__init__.py": TEMPLATES / "python/__init__.py.in", **_COMMON},
}
"""Each file of a project with its template. The first holds the ops."""


@click.command("new-plugin")
@click.argument("name")
@click.option("--language", type=click.Choice(list(LAYOUTS)), default="python", show_default=True)
def new_plugin(name: str, language: str) -> None:
    """Write a project for the scheme NAME:// into the new directory NAME.

    It builds, installs and passes the conformance suite as it is.
    """
    scheme = _free_scheme(name)
    package = f"tffs_{scheme.replace('-', '_')}"
    files = {path.replace("@PACKAGE@", package): text for path, text in LAYOUTS[language].items()}
    source = next(iter(files))
    # The plain name is claimed only if that takes it from nobody.
    protocols = [PREFIX + scheme, *({scheme} - set(fsspec.available_protocols()))]
    words = {
        '"example"': f'"{scheme}"',
        "example://": f"{scheme}://",
        "@SCHEME@": scheme,
        "@PACKAGE@": package,
        "@SOURCE@": source,
        "@PROTOCOLS@": "\n".join(f'"{p}" = "{class_path(p)}"' for p in protocols),
    }
    pattern = re.compile("|".join(words))
    Path(name).mkdir()
    for path, template in files.items():
        text = pattern.sub(lambda match: words[match[0]], template.read_text("utf-8"))
        Path(name, path).parent.mkdir(parents=True, exist_ok=True)
        Path(name, path).write_text(text, "utf-8")
    output.show(f"Wrote {name}/, with the ops in {name}/{source}. Install it and check it:")
    output.show(f"  pip install ./{name}")
    output.show(f'  tffs conformance "{scheme}://$(mktemp -d)"')


def _free_scheme(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*", name):
        cause = "use a letter, then letters and digits, with single - or _ between them."
        raise click.BadParameter(cause, param_hint="NAME")
    scheme = uris.canonical_scheme(name)
    if taken := registry.providers().get(scheme):
        raise click.BadParameter(f"{scheme}:// is taken ({taken.origin}).", param_hint="NAME")
    return scheme
