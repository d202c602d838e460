"""`tffs run`: start a program that calls `register` when, and if, it imports TensorFlow."""

import json
import os
import re
import shutil
import signal
import sys
import sysconfig

import click

from tffs import registry, uris
from tffs.tensorflow import register, sources

SETTINGS = "TFFS_RUN"
"""The environment variable that carries the command's options to the program and its children."""

_URI_START = re.compile(rf"(?:tffs\.)?({uris.SCHEME.pattern}://)")
_STARTUP = os.path.join(os.path.dirname(__file__), "startup")


@click.command(
    "run", context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False}
)
@click.option(
    "--scheme",
    "schemes",
    multiple=True,
    metavar="NAME",
    help="Also give TensorFlow this fsspec filesystem, such as az or sftp.",
)
@click.option(
    "--plugin",
    "plugins",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    metavar="LIB",
    help="Load this native plugin. It takes over the schemes that the arguments name.",
)
@click.argument(
    "words",
    metavar="SCRIPT_OR_COMMAND [ARGUMENT]...",
    nargs=-1,
    required=True,
    type=click.UNPROCESSED,
)
def command(schemes: tuple[str, ...], plugins: tuple[str, ...], words: tuple[str, ...]) -> None:
    """Start an unchanged Python program whose TensorFlow can use the schemes of tffs.

    \b
      tffs run train.py --data s3://bucket/shards
      tffs run -m trainer.task
      tffs run tensorboard --logdir s3://bucket/logs
    """
    program, arguments = _resolve(list(words))
    if not plugins:  # A mistyped scheme is better refused now than in the middle of the program.
        for scheme in schemes:
            sources.find(uris.canonical_scheme(scheme), {})
    named = [part for word in words for part in _URI_START.findall(word)]
    settings = {"schemes": schemes, "plugins": plugins, "named": named}
    search_path = os.pathsep.join(filter(None, [_STARTUP, os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": search_path, SETTINGS: json.dumps(settings)}
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and exec keeps that.
        signal.signal(number, signal.SIG_DFL)
    # The program becomes this process, so its exit code and signals need no passing on.
    os.execve(program, arguments, environment)


def register_as_asked() -> None:
    """Runs in the program, right after it has imported TensorFlow."""
    settings = json.loads(os.environ.get(SETTINGS, "{}"))
    for library in settings.get("plugins", ()):
        registry.take_over(library, settings["named"])
        registry.load_plugin(library, registry.offered_by(library).keys() - registry.providers())
    register()
    if schemes := settings.get("schemes"):
        register(*schemes)


def _resolve(words: list[str]) -> tuple[str, list[str]]:
    """The file to execute and its arguments. The environment that holds tffs comes first."""
    name = words[0]
    if not name.startswith("-") and not (name.endswith(".py") and os.path.isfile(name)):
        folders = [sysconfig.get_path("scripts"), *os.get_exec_path()]
        if program := shutil.which(name, path=os.pathsep.join(folders)):
            return program, [program, *words[1:]]
        if not os.path.exists(name):
            raise click.ClickException(f"{name!r} is neither a script nor a command")
    return sys.executable, [sys.executable, *words]
