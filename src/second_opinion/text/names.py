"""Lists of names inside a sentence."""

from collections.abc import Sequence

from second_opinion.model.target import Omitted


def join_names(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def counting_withheld(reason: str, withheld: Sequence[Omitted]) -> str:
    """Add to a verdict's reason what no seat was sent."""
    if not withheld:
        return reason
    counted = "1 file was" if len(withheld) == 1 else f"{len(withheld):,} files were"
    return f"{reason} {counted} withheld from the seats: {join_names([entry.file for entry in withheld], 3)}."
