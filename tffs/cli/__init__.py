"""The `tffs` command. A subcommand is imported only when it runs."""

import atexit
import gc
import pkgutil
from typing import Any

import click

import tffs
from tffs.cli.exits import exit_on_signal, reporting_errors

COMMANDS = {
    "ls": ("cli.reading:ls", "List files and directories."),
    "cat": ("cli.reading:cat", "Write files to standard output."),
    "stat": ("cli.reading:stat", "Show a file's size, time and version."),
    "du": ("cli.reading:du", "Add up the sizes of files."),
    "glob": ("cli.reading:glob", "Find the URIs that match a pattern."),
    "mkdir": ("cli.changing:mkdir", "Make directories."),
    "cp": ("cli.copying:cp", "Copy files and trees, between any two schemes."),
    "mv": ("cli.copying:mv", "Move files and trees, between any two schemes."),
    "rm": ("cli.changing:rm", "Delete files and trees."),
    "sync": ("cli.sync:sync", "Copy only what differs between two trees."),
    "run": ("tensorflow.run:command", "Start a program whose TensorFlow can use tffs schemes."),
    "plugins": ("cli.plugins:plugins", "Show each scheme, its origin and its ops."),
    "new-plugin": ("cli.new_plugin:new_plugin", "Start a plugin project in C or Python."),
    "conformance": ("conformance.cli:command", "Check that a plugin keeps the contract."),
    "completion": ("cli.completion:completion", "Print a shell's completion script."),
}


class LazyGroup(click.Group):
    """Holds only a name and a summary for each command, until one is chosen."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, _, args = super().resolve_command(ctx, args)
        if name is None:
            return None, None, args
        # Each command has its own --plugin, since only it knows which arguments are URIs.
        handed_on = [f"--plugin={library}" for library in ctx.params["plugin"] or ()]
        return name, pkgutil.resolve_name(f"tffs.{COMMANDS[name][0]}"), handed_on + args

    def invoke(self, ctx: click.Context) -> Any:
        with exit_on_signal(), reporting_errors():
            return super().invoke(ctx)


@click.group(
    "tffs",
    cls=LazyGroup,
    commands=[click.Command(name, short_help=summary) for name, (_, summary) in COMMANDS.items()],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.option(
    "--plugin",
    multiple=True,
    type=click.Path(readable=False),
    metavar="LIB",
    help="Serve the command's URIs from this native plugin.",
)
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
@click.version_option(tffs.__version__, message="%(prog)s %(version)s")
def main(plugin: tuple[str, ...], debug: bool) -> None:
    """Work with files on disk, on S3, on GCS and in any plugin's filesystem.

    A URI is a local path or SCHEME://..., such as s3://bucket/key.
    """
    atexit.register(gc.freeze)  # A last collection would spend long on the SDKs' many objects.
