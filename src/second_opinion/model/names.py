"""Lists of names inside a sentence."""

from collections.abc import Sequence


def some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
