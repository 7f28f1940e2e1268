"""What every kind of masking shares: patterns compiled on first use, and the replacing of what was found."""

import re
from collections.abc import Iterable
from functools import cache

Span = tuple[int, int, str]  # start, end and kind


@cache
def regex(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def marker(kind: str) -> str:
    return f"[masked {kind}]"


def replace(text: str, spans: Iterable[Span]) -> str:
    """Put a marker in place of each span. They are in order and do not overlap."""
    pieces: list[str] = []
    done = 0
    for start, end, kind in spans:
        pieces += [text[done:start], marker(kind)]
        done = end
    return "".join([*pieces, text[done:]])
