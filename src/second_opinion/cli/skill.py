"""`so skill`"""

import click

from second_opinion.cli.streams import write
from second_opinion.setup.hosts import skill
from second_opinion.setup.hosts.host import HOSTS
from second_opinion.text.escaping import printable


@click.group("skill", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """Print the skill that teaches a coding agent when and how to use so."""
    if not context.invoked_subcommand:
        write(skill.text())


@command.command()
@click.argument("hosts", nargs=-1, type=click.Choice(HOSTS))
@click.option(
    "--dir", "folders", multiple=True, metavar="FOLDER", help="Install into this skills folder."
)
def install(hosts: tuple[str, ...], folders: tuple[str, ...]) -> None:
    """Install the skill: by default, for every agent CLI that is found. Run it again after upgrading so."""
    from second_opinion.setup.install import install_skill

    for file, backup in install_skill(hosts, folders).items():
        kept = (
            f"It replaces another skill of that name, which is kept as {backup}\n" if backup else ""
        )
        write(printable(f"Wrote {file}\n{kept}"))
