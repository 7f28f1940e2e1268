"""The dollars spent in each month, noted as they are spent, so that killed and parallel runs count."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from second_opinion.paths import state_folder
from second_opinion.system import disk

NAMES = r"spent-\d{4}-\d\d"


def path() -> Path:
    return state_folder() / f"spent-{datetime.now(UTC):%Y-%m}"


def add(dollars: float) -> None:
    """Note an amount. Raises OSError."""
    disk.ensure_private_folder(path().parent)
    disk.append_private(path(), f"\n{dollars:.8f}".encode())


def this_month() -> float:
    """Return the total so far. Raises OSError."""
    total = 0.0
    with suppress(FileNotFoundError):
        for line in path().read_bytes().split():
            with suppress(ValueError):
                total += max(0.0, float(line))
    return total
