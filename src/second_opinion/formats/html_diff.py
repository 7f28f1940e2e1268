"""Code for the page. A line is one element, written here because a template is too slow for 100,000 of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from markupsafe import Markup

from second_opinion.formats.lines import Line, excerpt, visible
from second_opinion.model.reported import Reported
from second_opinion.model.target import Hunk, TargetFile
from second_opinion.protocols.review.result import ReviewResult

_BLOCK = 100  # the browser lays out a block of lines only when it nears the screen
_OPEN_UP_TO = 600  # in a longer change, files without a finding start folded
_CLASSES = {"+": "add", "-": "del", "": ""}

# Until then it reserves a block's height, which the policy would not let a style attribute give.
STYLE = "".join(f".n{rows}{{--rows:{rows}}}" for rows in range(1, _BLOCK + 1))


class DiffPiece(NamedTuple):
    """A stretch of a file's diff, and the findings that come after it."""

    code: Markup
    findings: Sequence[Reported]


class DiffFile(NamedTuple):
    file: TargetFile
    pieces: list[DiffPiece]
    findings: list[Reported]
    added: int
    removed: int
    open: bool


def files(result: ReviewResult) -> list[DiffFile]:
    by_file = defaultdict(list)
    for finding in (*result.findings, *result.advisory):
        if finding.status not in ("fixed", "withdrawn"):
            by_file[finding.file].append(finding)
    short = sum(len(hunk.lines) for file in result.change for hunk in file.hunks) <= _OPEN_UP_TO
    shown = []
    for file in result.change:
        pieces = list(_pieces(file, by_file[file.path]))
        placed = [finding for piece in pieces for finding in piece.findings]
        marks = [line[0] for hunk in file.hunks for line in hunk.lines]
        shown.append(
            DiffFile(
                file, pieces, placed, marks.count("+"), marks.count("-"), short or bool(placed)
            )
        )
    return shown


def around(finding: Reported) -> Markup:
    """Draw a finding's quoted lines among their neighbours."""
    rows = [
        _row(line, finding if line.is_quoted_by(finding) else None) for line in excerpt(finding)
    ]
    return Markup("".join(rows))


def _pieces(file: TargetFile, findings: Sequence[Reported]) -> Iterator[DiffPiece]:
    hunks = [_lines(hunk) for hunk in file.hunks]
    quoted, after = _places(hunks, findings)
    plain = file.status in ("added", "document")  # its heading says once that every line is new
    rows: list[str] = []
    for hunk, lines in zip(file.hunks, hunks, strict=True):
        if not plain and (hunk.new_start > 1 or rows):
            rows.append(f'<div class="gap">{escape(visible(hunk.heading))}</div>')
        for line in lines:
            rows.append(_row(line._replace(mark="") if plain else line, quoted.get(line)))
            if line in after:
                yield DiffPiece(_blocks(rows), after.pop(line))
                rows = []
    if rows:
        yield DiffPiece(_blocks(rows), ())


def _lines(hunk: Hunk) -> list[Line]:
    return [Line(row.mark, row.number, row.text) for row in hunk.rows()]


def _places(
    hunks: list[list[Line]], findings: Sequence[Reported]
) -> tuple[dict[Line, Reported], dict[Line, list[Reported]]]:
    """Find the quoted lines, and the findings that follow each.

    A finding whose code has since moved has no place.
    """
    numbered = (
        {(line.side, line.number): line for lines in hunks for line in lines} if findings else {}
    )
    quoted: dict[Line, Reported] = {}
    after = defaultdict(list)
    for finding in findings:
        span = range(finding.line, max(finding.end_line, finding.line) + 1)
        found = (numbered.get((finding.side, number)) for number in span)
        quote = finding.quote.strip()
        own = [
            line for line in found if line and (line.text.strip() in quote or quote in line.text)
        ]
        if any(line.text.strip() for line in own):
            for line in own:
                quoted.setdefault(line, finding)
            after[own[-1]].append(finding)
    return quoted, after


def _row(line: Line, quoted_by: Reported | None) -> str:
    names = _CLASSES[line.mark]
    if quoted_by:
        names += f" hit {quoted_by.severity if quoted_by.status == 'open' else 'closed'}"
    return f'<div class="{names}" data-n="{line.number}">{escape(visible(line.text), quote=False)}</div>'


def _blocks(rows: list[str]) -> Markup:
    blocks = (rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK))
    return Markup(
        "".join(f'<div class="code lazy n{len(block)}">{"".join(block)}</div>' for block in blocks)
    )
