"""`so check`"""

from typing import Any

import click

from second_opinion.cli import flags
from second_opinion.cli.calling import run_and_print
from second_opinion.cli.streams import file_or_stdin
from second_opinion.protocols.check.api import check
from second_opinion.target.files import PATCH_LIMIT

_EXAMPLES = """\b
Examples:
  so check -c "Each step can be undone" -c "No secret is logged" -f plan.md
  so check --checks release.txt --base main --run "make test"
  so check --continue last --rebut C2="logger.py:40 masks it"

\b
Exit codes: 0 pass, 10 block, 11 could not judge, 12 a person must decide.
"""


@click.command("check", cls=flags.WithPaths, epilog=_EXAMPLES)
@click.option(
    "-c", "--check", "checks", multiple=True, metavar="TEXT", help="A statement that must hold."
)
@click.option("--checks", "checks_file", metavar="FILE", help="More of them, one on each line.")
@flags.target
@flags.run
@click.option(
    "--continue", "continue_run", metavar="RUN", help="Put RUN's fails to fresh reviewers."
)
@click.option(
    "--rebut", multiple=True, metavar="ID=TEXT", help="With --continue: add evidence on a check."
)
@click.option(
    "--override", multiple=True, metavar="ID[=REASON]", help="With --continue: overrule a fail."
)
@click.option("--log", metavar="FILE", help="Add a Markdown section to FILE for each round.")
@flags.voters
@flags.calling
def command(patch: str | None, rebut: tuple[str, ...], **given: Any) -> int:
    """Have fresh reviewers pass or fail each of your checks, with a reason and a quote. One fail blocks."""
    own = flags.own(given)
    evidence: dict[str, str] = {}
    for each in rebut:
        name, _, text = each.partition("=")
        evidence[name.upper()] = f"{evidence.get(name.upper(), '')}\n{text}"
    return run_and_print(
        lambda options: check(
            patch=file_or_stdin(patch, PATCH_LIMIT), rebut=evidence, **own, **options
        ),
        given,
    )
