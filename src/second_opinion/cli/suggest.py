"""What the shell offers on Tab. A parameter's name or metavar decides, so commands need not know of this."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import click
from click.shell_completion import CompletionItem

from second_opinion.backends import BUILT_IN
from second_opinion.config.find import load_config
from second_opinion.config.modes import modes
from second_opinion.config.schema import Settings
from second_opinion.errors import SoError
from second_opinion.history.listing import list_runs
from second_opinion.text.escaping import one_line

# values, each with a description.
Source = Callable[[click.Context, str], Iterator[tuple[str, str]]]


def attach(command: click.Command) -> None:
    for param in command.params:
        if param.type is click.STRING:
            if source := _source(command, param):
                param.type = _Offered(source)
            elif any(word in (param.metavar or "") for word in ("FILE", "PATH", "GLOB", "DIR")):
                param.type = click.Path()
    if isinstance(command, click.Group):
        for each in command.commands.values():
            attach(each)


class _Offered(click.types.StringParamType):
    def __init__(self, source: Source) -> None:
        self._source = source

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        with suppress(SoError, OSError):  # the command itself will say what is wrong
            offers = [
                (one_line(value), one_line(about)[:60])
                for value, about in self._source(ctx, incomplete)
            ]
            return [
                CompletionItem(value, help=about)
                for value, about in offers
                if value.startswith(incomplete)
            ]
        return []


def _source(command: click.Command, param: click.Parameter) -> Source | None:
    if (param.metavar or param.human_readable_name).strip("[]") == "RUN":
        return _runs
    if param.metavar == "SPEC":
        return _backends
    if param.name == "mode" or (command.name, param.name) == ("modes", "name"):
        return _modes
    return _profiles if param.name == "profile" else None


def _settings(ctx: click.Context) -> Settings:
    return load_config(ctx.params.get("config")).settings


def _profiles(ctx: click.Context, _: str) -> Iterator[tuple[str, str]]:
    return (
        (name, profile.description) for name, profile in sorted(_settings(ctx).profiles.items())
    )


def _modes(ctx: click.Context, _: str) -> Iterator[tuple[str, str]]:
    return ((name, mode.description) for name, mode in sorted(modes(_settings(ctx)).items()))


def _backends(ctx: click.Context, _: str) -> Iterator[tuple[str, str]]:
    return ((name, "") for name in dict.fromkeys((*_settings(ctx).backends, *BUILT_IN)))


def _runs(_: click.Context, typed: str) -> Iterator[tuple[str, str]]:
    """Complete a run's ID.

    A report names a run by the end of its ID, so that completes too.
    """
    runs = list_runs(200 if typed else 20)
    if runs:
        yield "last", "this worktree's last run"
    for run in runs:
        yield (
            run.id if run.id.startswith(typed) else run.id.rpartition("-")[2],
            f"{run.mode}: {run.subject}",
        )
