"""Writes to the config, keeping the user's own comments and layout."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import tomlkit
from tomlkit.items import InlineTable

from second_opinion.config.schema import Profile
from second_opinion.errors import ConfigError
from second_opinion.model.seat import Seat
from second_opinion.paths import write_private


@contextmanager
def editing(path: Path) -> Iterator[tomlkit.TOMLDocument]:
    real = Path(os.path.realpath(path))  # a config that is linked from a dotfiles folder stays linked
    try:
        document = tomlkit.parse(real.read_text(encoding="utf-8-sig") if real.exists() else "")
        yield document
        real.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(real, tomlkit.dumps(document).encode())
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}. Name another place with --config.") from error


def add_profile(document: tomlkit.TOMLDocument, name: str, profile: Profile) -> None:
    panelists = tomlkit.array().multiline(True)
    panelists.extend(map(_inline, profile.panelists))
    table = tomlkit.table()
    table.update(description=profile.description, panelists=panelists)
    if profile.chair:
        table["chair"] = _inline(profile.chair)
    document.setdefault("profiles", tomlkit.table(is_super_table=True))[name] = table


def _inline(seat: Seat) -> InlineTable:
    table = tomlkit.inline_table()
    table.update(msgspec.to_builtins(seat))
    return table
