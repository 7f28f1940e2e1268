"""The seat flags of commands that have no chair."""

import click

from second_opinion.cli import flags


def seats(function: flags.F) -> flags.F:
    """The chair's flags are read but not shown: `--no-chair` changes nothing, and `--chair` is told why it cannot."""
    function = click.option("--chair", hidden=True)(
        click.option("--no-chair", is_flag=True, hidden=True)(function)
    )
    return flags.profile(flags.with_seats(function))
