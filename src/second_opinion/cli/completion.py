"""`so completion`"""

import click
from click.shell_completion import BashComplete, FishComplete, ShellComplete, ZshComplete

from second_opinion.cli.streams import write

_SHELLS: dict[str, type[ShellComplete]] = {
    "bash": BashComplete,
    "zsh": ZshComplete,
    "fish": FishComplete,
}
_EXAMPLES = """\b
Add the line for your shell to its start-up file:
  eval "$(so completion bash)"    ~/.bashrc
  eval "$(so completion zsh)"     ~/.zshrc, after compinit
  so completion fish | source     ~/.config/fish/config.fish
"""


@click.command("completion", epilog=_EXAMPLES)
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print a script that completes commands, flags, profiles, modes and run IDs."""
    write(_SHELLS[shell](context.find_root().command, {}, "so", "_SO_COMPLETE").source())
