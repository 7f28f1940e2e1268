"""`so modes`"""

import click
import msgspec

from second_opinion.cli import flags
from second_opinion.cli.streams import write
from second_opinion.config.find import load_config
from second_opinion.config.modes import built_in, find_mode, modes
from second_opinion.config.schema import Settings
from second_opinion.protocols.ask.prompts import chair_system, panelist_system
from second_opinion.text.escaping import one_line, printable


@click.command("modes")
@click.argument("name", required=False)
@click.option("--toml", is_flag=True, help="Print as TOML, to paste into the config and edit.")
@flags.config
def command(name: str | None, toml: bool, config: str | None) -> None:
    """List the modes of `so ask`, or print the system prompts of the mode NAME."""
    settings = load_config(config).settings
    if toml:
        write(_as_toml(settings, [name] if name else sorted(modes(settings))))
    elif name:
        mode = find_mode(settings, name)
        write(
            printable(
                f"# Panelists\n\n{panelist_system(mode)}\n\n# Chair\n\n{chair_system(mode)}\n"
            )
        )
    else:
        for each, mode in sorted(modes(settings).items()):
            words = [mode.description]
            if each == settings.default_mode:
                words.append("(default)")
            if mode.repo:
                words.append("[repo access]")
            if each in settings.modes:
                words.append("[customized]" if each in built_in() else "[custom]")
            about = " ".join(words)
            write(f"{one_line(each):<10} {one_line(about)}\n")


def _as_toml(settings: Settings, names: list[str]) -> str:
    import tomlkit

    def value(field: object) -> object:
        return tomlkit.string(f"{field}", multiline=True) if "\n" in str(field) else field

    tables = {name: msgspec.to_builtins(find_mode(settings, name)) for name in names}
    return tomlkit.dumps(
        {"modes": {name: {k: value(v) for k, v in table.items()} for name, table in tables.items()}}
    )
