"""`so mcp`"""

import sys
from collections.abc import Callable
from pathlib import Path

import click

from second_opinion.cli.streams import is_terminal, warn, write
from second_opinion.config.values import parse_duration
from second_opinion.errors import Exit, SoError, UsageError
from second_opinion.setup.hosts.host import HOSTS
from second_opinion.text.escaping import printable

hosts = click.argument("hosts", nargs=-1, type=click.Choice(HOSTS))


@click.group("mcp", invoke_without_command=True)
@click.option(
    "--wait",
    default="50s",
    metavar="DURATION",
    help="Then a call returns its run's ID.  [default: 50s]",
)
@click.option(
    "--dir",
    "folder",
    default=".",
    metavar="FOLDER",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The project.  [default: this folder]",
)
@click.pass_context
def command(context: click.Context, wait: str, folder: Path) -> None:
    """Serve the panel as MCP tools, on stdin and stdout."""
    if context.invoked_subcommand:
        return
    try:
        patience = parse_duration(wait)
    except ValueError as error:
        raise UsageError(f"--wait: {error}") from error
    if is_terminal(sys.stdin):
        raise UsageError(
            "an agent starts `so mcp`, and talks to it on stdin. Register it with `so mcp install`."
        )
    from second_opinion import worker

    worker.hand_over()
    from second_opinion.mcp.relay import wire
    from second_opinion.mcp.server import PanelServer

    with wire() as streams:
        panel = PanelServer(folder, patience)
        panel.serve(*streams)
    panel.finish()


@command.command()
@hosts
def install(hosts: tuple[str, ...]) -> int:
    """Register the server: by default, with every agent CLI on PATH."""
    from second_opinion.setup.install import install_server, installed_hosts

    return _each(
        hosts or tuple(installed_hosts()), lambda name: f"registered in {install_server(name)}"
    )


@command.command()
@hosts
def uninstall(hosts: tuple[str, ...]) -> int:
    """Take the server out again."""
    from second_opinion.setup.install import uninstall_server

    return _each(
        hosts or HOSTS, lambda name: "removed" if uninstall_server(name) else "was not registered"
    )


def _each(names: tuple[str, ...], act: Callable[[str], str]) -> int:
    """Run `act` for each host, and print what it says.

    One host's trouble does not stop the others.
    """
    code = Exit.OK
    for name in names:
        try:
            write(printable(f"{name}: {act(name)}\n"))
        except (SoError, OSError) as error:
            warn(str(error))
            code = Exit.ERROR
    return code
