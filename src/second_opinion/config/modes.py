"""The built-in modes, with the user's overrides laid over them field by field."""

import tomllib
from functools import cache
from pathlib import Path

import msgspec

from second_opinion.config.schema import Settings
from second_opinion.errors import ConfigError
from second_opinion.model.options import Mode
from second_opinion.text.nearest import nearest


@cache
def built_in() -> dict[str, Mode]:
    raw = tomllib.loads(Path(__file__).with_name("modes.toml").read_text(encoding="utf-8"))
    shared = raw.pop("shared")
    return {
        name: Mode(**shared.get(table.pop("shared", ""), {}) | table) for name, table in raw.items()
    }


def modes(settings: Settings) -> dict[str, Mode]:
    merged = dict(built_in())
    general = merged["general"]
    blank = Mode(chair_instructions=general.chair_instructions, chair_format=general.chair_format)
    for name, override in settings.modes.items():
        merged[name] = msgspec.structs.replace(
            merged.get(name, blank), **msgspec.to_builtins(override)
        )
    return merged


def find_mode(settings: Settings, name: str) -> Mode:
    known = modes(settings)
    if name not in known:
        raise ConfigError(
            f"there is no mode {name!r}. {nearest(name, known)} `so modes` lists them."
        )
    return known[name]
