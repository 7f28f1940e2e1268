"""Which paths Codex's sandbox is told to deny. It grants the system's folders whole, and projects live in /usr/src."""

import os
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

_SYSTEM = ("/usr", "/etc", "/opt", "/lib", "/nix", "/Library", "/Applications", "/private")
_WILDCARDS = frozenset("*?[]")


def denials(private: Sequence[Path], needed: Sequence[Path]) -> list[Path]:
    """The paths that cover the private places, and leave what the sandbox needs readable."""
    found = {path for place in private for path in _around(_without_wildcards(place), needed)}
    return sorted(path for path in found if found.isdisjoint(path.parents))


def _without_wildcards(place: Path) -> Path:
    """The nearest folder that Codex will not read as a pattern, which would match nothing."""
    return Path(*takewhile(_WILDCARDS.isdisjoint, place.parts))


def _around(place: Path, needed: Sequence[Path]) -> Iterator[Path]:
    """A denial beats a grant below it, so a folder that holds something needed is denied entry by entry."""
    if not any(path.is_relative_to(place) for path in needed):
        yield place
    elif place not in needed and any(
        map(place.is_relative_to, _SYSTEM)
    ):  # any other is out of sight already
        for entry in place.iterdir():
            if not os.path.islink(entry):
                yield from _around(entry, needed)
