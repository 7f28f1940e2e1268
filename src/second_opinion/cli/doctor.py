"""`so doctor`"""

import sys
from collections.abc import Sequence
from typing import Any

import click

from second_opinion.cli import flags, screen
from second_opinion.cli.calling import confirm
from second_opinion.cli.signals import Interrupts
from second_opinion.cli.streams import is_terminal, warn, write
from second_opinion.errors import Exit
from second_opinion.formats import json
from second_opinion.setup import health_text
from second_opinion.setup.doctor import doctor
from second_opinion.setup.health import Section

_EXAMPLES = """\b
Examples:
  so doctor                    calls no model
  so doctor --ping             one short call to each configured seat
  so doctor -w codex@high      try a seat before you add it
  so doctor --canary           six calls to each seat that has tools

\b
Exit codes: 0 all is usable, 1 a check failed.
"""


@click.command("doctor", epilog=_EXAMPLES)
@click.option("--ping", is_flag=True, help="Call each seat once; -p and -w imply it.")
@click.option("--canary", is_flag=True, help="Invite each seat to get past its lockdown.")
@flags.profile
@flags.with_seats
@flags.max_cost
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@flags.yes
@flags.config
def command(as_json: bool, **given: Any) -> int:
    """Check each backend's version, sign-in, billing and sandbox, and each profile. Every fault comes with its fix."""
    interrupts = Interrupts()
    asks = is_terminal(sys.stdin) and is_terminal(sys.stderr)

    def started(_: str) -> None:
        interrupts.defer()
        if is_terminal(sys.stderr):
            warn("calling the seats…")

    found = doctor(
        cancel=interrupts.cancel,
        confirm=confirm if asks else None,
        disclose=warn,
        started=started,
        **given,
    )
    if as_json:
        write(json.dumps(found))
    else:
        show(found.sections)
    if interrupts.cancel.reason:
        return Exit.INTERRUPTED
    return Exit.OK if found.ok else Exit.ERROR


def show(sections: Sequence[Section]) -> None:
    width = screen.size(sys.stdout)[0] if screen.can_draw(sys.stdout) else sys.maxsize
    write(health_text.render(sections, width=width, colour=screen.has_colour(sys.stdout)))
