"""What a terminal can do, and what its owner allows."""

import os
from typing import TextIO

from second_opinion.cli.streams import is_terminal


def can_draw(stream: TextIO | None) -> bool:
    return is_terminal(stream) and os.environ.get("TERM") != "dumb"


def has_colour(stream: TextIO | None) -> bool:
    return can_draw(stream) and not os.environ.get("NO_COLOR")


def size(stream: TextIO) -> tuple[int, int]:
    """Return the columns and rows. A new pseudo-terminal reports none."""
    columns, rows = os.get_terminal_size(stream.fileno())
    return columns or 80, rows or 24
