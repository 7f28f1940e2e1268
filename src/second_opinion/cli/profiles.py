"""`so profiles`"""

import click

from second_opinion.cli import flags
from second_opinion.cli.streams import write
from second_opinion.config.find import default_profile, load_config
from second_opinion.errors import ConfigError
from second_opinion.model.seat import Seat
from second_opinion.text.escaping import one_line


@click.command("profiles")
@flags.config
def command(config: str | None) -> None:
    """List the configured panels. This also checks the whole config."""
    loaded = load_config(config)
    settings = loaded.settings
    if not settings.profiles:
        raise ConfigError(f"no profiles are configured in {loaded.path}. `so init` writes some.")
    for name, profile in sorted(settings.profiles.items()):
        title = f"{name} (default)" if name == default_profile(settings) else name
        rows = [f"mode: {profile.mode}"] if profile.mode else []
        rows += [f"- {_describe(seat)}" for seat in profile.panelists]
        if profile.chair:
            rows.append(f"chair: {_describe(profile.chair)}")
        write(one_line(f"{title}: {profile.description}" if profile.description else title) + "\n")
        write("".join(f"  {one_line(row)}\n" for row in rows))


def _describe(seat: Seat) -> str:
    notes = [seat.name] if seat.name else []
    if seat.lens:
        notes.append(f"lens {seat.lens}")
    if seat.advisory:
        notes.append("advisory")
    notes += [f"falls back to {each.spec}" for each in seat.fallback]
    return f"{seat.spec} ({', '.join(notes)})" if notes else seat.spec
