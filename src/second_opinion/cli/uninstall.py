"""`so uninstall`"""

import sys

import click

from second_opinion.cli import flags
from second_opinion.cli.signals import Interrupts
from second_opinion.cli.streams import warn, write
from second_opinion.errors import Exit, InputError, Interrupted
from second_opinion.setup.hosts import installer
from second_opinion.setup.uninstall import Uninstall
from second_opinion.text.escaping import printable

_SHOWN = 10


@click.command("uninstall")
@click.option("--all", "everything", is_flag=True, help="Remove the config too.")
@flags.yes
@flags.config
def command(everything: bool, yes: bool, config: str | None) -> int:
    """List, then remove, the skills, hooks, MCP entries and history that so has written."""
    interrupts = Interrupts()
    try:
        plan = Uninstall(everything=everything, config=config)
        _list("This removes:", [removal.description for removal in plan.removals])
        _list("This keeps:", plan.kept)
        if plan.removals and not (yes or _agreed()):
            raise InputError("nothing was removed. Answer y, or add --yes.")
        interrupts.defer()
    except Interrupted:
        raise Interrupted("interrupted; nothing was removed.") from None
    problems = plan.carry_out()
    for problem in problems[:_SHOWN]:
        warn(problem)
    if problems:
        warn(
            f"{len(problems):,} could not be removed; the rest is gone. Mend that, and run this again."
        )
    else:
        write("Removed.\n" if plan.removals else "There is nothing to remove.\n")
    _list("To remove the program itself, run:", [installer.removal_command()])
    _list("Another so is on your PATH, and will stay:", installer.other_copies())
    return Exit.ERROR if problems else Exit.OK


def _list(heading: str, lines: list[str]) -> None:
    if lines:
        write(printable("\n  ".join([heading, *lines]) + "\n"))


def _agreed() -> bool:
    click.echo("Go ahead? [y/N] ", nl=False, err=True)
    return bool(sys.stdin) and sys.stdin.buffer.readline(100).strip().lower() in (b"y", b"yes")
