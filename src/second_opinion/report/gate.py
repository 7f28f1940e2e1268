"""Pieces of Markdown that `check`, `audit` and `debate` share."""

from collections.abc import Iterable, Iterator, Sequence

from second_opinion.model.target import Omitted
from second_opinion.report.text import code, inline

_NAMED = 50


def citation(file: str, line: int, quote: str) -> str:
    place = code(f"{file}:{line}" if line else file)
    return f" ({place}{f': {code(quote)}' if quote else ', no quote'})" if file else ""


def listed(heading: str, lines: Iterable[str]) -> Iterator[str]:
    if items := "\n".join(f"- {line}" for line in lines):
        yield from (heading, items)


def not_reviewed(omitted: Sequence[Omitted], heading: str = "##") -> Iterator[str]:
    lines = [f"{code(entry.file)}: {inline(entry.reason)}" for entry in omitted[:_NAMED]]
    more = [f"and {len(omitted) - _NAMED:,} more"] if len(omitted) > _NAMED else []
    yield from listed(f"{heading} Not reviewed", lines + more)
