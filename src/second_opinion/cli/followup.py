"""`so followup`"""

from typing import Any

import click

from second_opinion.cli import flags
from second_opinion.cli.calling import run_and_print
from second_opinion.protocols.followup.api import followup


@click.command("followup", epilog='Example: so followup last "What would you do instead?" --seat B')
@click.argument("run")
@click.argument("question")
@click.option("--seat", multiple=True, metavar="LETTER", help="Ask only this panelist, or `chair`.")
@flags.calling
def command(run: str, question: str, seat: tuple[str, ...], **shared: Any) -> int:
    """Put QUESTION to the seats of RUN, who remember what they said."""
    return run_and_print(lambda options: followup(run, question, seat=seat, **options), shared)
