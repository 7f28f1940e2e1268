"""The dollars spent in each month, noted as they are spent, so that killed and parallel runs count."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from second_opinion.paths import state_folder

NAMES = r"spent-\d{4}-\d\d"


def path() -> Path:
    return state_folder() / f"spent-{datetime.now(UTC):%Y-%m}"


def add(dollars: float) -> None:
    """Note an amount. Raises OSError."""
    path().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # One appending write, so that lines of concurrent runs never mix.
    with open(path(), "ab", 0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(f"\n{dollars:.8f}".encode())


def this_month() -> float:
    """Return the total so far. Raises OSError."""
    total = 0.0
    with suppress(FileNotFoundError):
        for line in path().read_bytes().split():
            with suppress(ValueError):
                total += max(0.0, float(line))
    return total
