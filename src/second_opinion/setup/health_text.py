"""Checks of the set-up, as aligned lines."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

import click

from second_opinion.setup.health import Remark, Section
from second_opinion.text.escaping import one_line

_MARKS = {
    "ok": ("✓", "green"),
    "warning": ("!", "yellow"),
    "failed": ("✗", "red"),
    "absent": ("·", None),
}
_WIDEST_SUBJECT = 24


def render(sections: Sequence[Section], *, width: int, colour: bool) -> str:
    text = "\n\n".join("\n".join(_section(each, width)) for each in sections if each.remarks) + "\n"
    return text if colour else click.unstyle(text)


def _section(section: Section, width: int) -> Iterator[str]:
    yield click.style(one_line(section.title), bold=True)
    column = min(max(len(remark.subject) for remark in section.remarks), _WIDEST_SUBJECT)
    for subject, remarks in groupby(section.remarks, key=lambda remark: one_line(remark.subject)):
        for index, remark in enumerate(remarks):
            yield from _remark(remark, "" if index else subject, column, width)


def _remark(remark: Remark, subject: str, column: int, width: int) -> Iterator[str]:
    mark, tone = _MARKS[remark.status]
    indent = " " * (column + 6)
    wrapper = textwrap.TextWrapper(
        max(width - len(indent), 20), break_long_words=False, break_on_hyphens=False
    )
    lines = wrapper.wrap(one_line(remark.text))
    if remark.fix:
        lines += wrapper.wrap(one_line(f"Fix: {remark.fix}"))
    first = lines.pop(0) if lines and len(subject) <= column else ""
    yield click.style(
        f"  {click.style(mark, fg=tone, reset=bool(tone))} {subject:{column}}  {first}".rstrip(),
        dim=not tone,
    )
    yield from (indent + line for line in lines)
