"""completion: click's script for each shell."""

import click
from click.shell_completion import shell_complete


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, options and local paths in a shell.

    \b
    bash or zsh:  eval "$(tffs completion bash)"
    fish:         tffs completion fish | source
    """
    ctx.exit(
        shell_complete(ctx.find_root().command, {}, "tffs", "_TFFS_COMPLETE", f"{shell}_source")
    )
