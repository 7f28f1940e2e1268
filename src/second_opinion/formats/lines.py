"""Lines of code, as the terminal and the page show them."""

import re
from itertools import dropwhile
from typing import NamedTuple

from second_opinion.model.reported import Reported
from second_opinion.text.escaping import INVISIBLE

_ROW = re.compile(r"([+-]?)(\d+)\|(.*)", re.DOTALL)
_INVISIBLE = re.compile(INVISIBLE)


class Line(NamedTuple):
    mark: str  # "+", "-" or ""
    number: int  # on the old side for "-", else on the new
    text: str

    @property
    def side(self) -> str:
        return "old" if self.mark == "-" else "new"

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip(" "))

    def is_quoted_by(self, finding: Reported) -> bool:
        within = finding.line <= self.number <= max(finding.end_line, finding.line)
        return within and self.side == finding.side and finding.evidence != "none"


def visible(code: str) -> str:
    """Spell out control and bidi characters, since in code they may be the very defect."""
    return _INVISIBLE.sub(lambda match: f"<U+{ord(match[0]):04X}>", code)


def excerpt(finding: Reported) -> list[Line]:
    rows = filter(None, map(_ROW.fullmatch, finding.excerpt))
    return trimmed([Line(row[1], int(row[2]), row[3].expandtabs(4)) for row in rows])


def trimmed(lines: list[Line]) -> list[Line]:
    """Remove blank lines at the ends, and the indent that all the lines share."""
    for _ in ("top", "bottom"):
        lines = list(dropwhile(lambda line: not line.text.strip(), lines))[::-1]
    indent = min((line.indent for line in lines if line.text.strip()), default=0)
    return [line._replace(text=line.text[indent:]) for line in lines]
