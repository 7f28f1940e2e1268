"""`so review`"""

from typing import Any

import click

from second_opinion.api.review import review
from second_opinion.api.target import PATCH_LIMIT
from second_opinion.cli import flags
from second_opinion.cli.calling import convene
from second_opinion.cli.streams import file_or_stdin
from second_opinion.model.finding import SEVERITIES

_EXAMPLES = """\b
Examples:
  so review                          uncommitted work, else this branch
  so review --staged "Add retries"   with the intent stated
  so review --base main -- src/api   only some paths
  so review -f plan.md               a document

\b
Exit codes: 0 pass, 10 block, 11 could not judge.
"""
_OWN = ("fail_on", "min_families", "evidence", "claims", "with_review", "run", "prove", "cross")


@click.command("review", cls=flags.WithPaths, epilog=_EXAMPLES)
@click.argument("note", default="")
@flags.target
@click.option("--fail-on", type=click.Choice(SEVERITIES), default="major", help="Block from here up.  [default: major]")
@click.option("--min-families", type=click.IntRange(min=1), metavar="N", help="Families needed to pass.  [default: 2]")
@click.option("--evidence", multiple=True, metavar="[TAG:]FILE", help="A source: primary, secondary or unverified.")
@click.option("--claims", multiple=True, metavar="FILE", help="An earlier review, to be judged from source.")
@click.option("--with-review", multiple=True, metavar="FILE", help="Add the findings of your own review, as JSON.")
@flags.run
@click.option("--prove", is_flag=True, help="Reproduce blocking findings in a sandbox.")
@click.option("--cross", is_flag=True, help="Have seats test each other's findings.")
@flags.seats
@flags.calling
def command(note: str, patch: str | None, **given: Any) -> int:
    """Have a blind panel review a change or a document. NOTE says what it is meant to do."""
    own = {name: given[name] for name in (*flags.TARGET, *_OWN) if name != "patch"}
    return convene(lambda options: review(note, patch=file_or_stdin(patch, PATCH_LIMIT), **own, **options), given)
