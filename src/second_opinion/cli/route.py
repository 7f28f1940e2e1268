"""`so route`"""

from typing import Any

import click

from second_opinion.cli import flags
from second_opinion.cli.streams import file_or_stdin, write
from second_opinion.protocols.route.api import route
from second_opinion.protocols.route.text import render_route
from second_opinion.target.files import PATCH_LIMIT

_EXAMPLES = """\b
Examples:
  so route                        this branch, with uncommitted work
  so route --staged || so review --staged
  so route "Drop the old orders table in production"

\b
Exit codes: 0 direct, 10 a panel is needed (light or full).
"""


@click.command("route", cls=flags.WithPaths, epilog=_EXAMPLES)
@click.argument("task", nargs=-1)
@flags.target
@click.option("--project", metavar="ID", help="A configured project.  [default: the folder's name]")
@click.option(
    "--format",
    type=click.Choice(["md", "json"]),
    default="md",
    help="Format of stdout.  [default: md]",
)
@flags.config
def command(task: tuple[str, ...], patch: str | None, format: str, **given: Any) -> int:
    """Say whether a change, or the TASK that you describe, needs a panel, and why. No model is called."""
    answer = route(" ".join(task), patch=file_or_stdin(patch, PATCH_LIMIT), **given)
    if format == "json":
        from second_opinion.formats.json import dumps

        write(dumps(answer))
    else:
        write(render_route(answer))
    return answer.exit_code
