"""Code for the page. A line is one element, written here because a template is too slow for 100,000 of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from markupsafe import Markup

from second_opinion.formats.lines import (
    Line,
    by_place,
    excerpt,
    flagged,
    flagged_in_excerpt,
    trimmed,
    visible,
)
from second_opinion.model.reported import Reported
from second_opinion.model.target import Hunk, TargetFile
from second_opinion.protocols.review.outline import replacement_diff, sections, urgency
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
    for finding in (each for section in sections(result) for each in section.findings):
        if finding.status not in ("fixed", "withdrawn") and finding.evidence != "none":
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
    lines = excerpt(finding)
    quoted = flagged_in_excerpt(lines, finding)
    return Markup("".join(_row(line, [finding] if line in quoted else []) for line in lines))


def replacement(finding: Reported) -> Markup:
    """Draw the change that a seat suggests. It has no numbers, as its lines are in no file yet."""
    rows = [
        Line(row[0].strip(), 0, row[1:]) for row in replacement_diff(finding).split("\n") if row
    ]
    return Markup("".join(_row(line, ()) for line in trimmed(rows)))


def _pieces(file: TargetFile, findings: Sequence[Reported]) -> Iterator[DiffPiece]:
    hunks = [_lines(hunk) for hunk in file.hunks]
    quoted, after = _places(hunks, findings)
    plain = file.status in ("added", "document")  # its heading says once that every line is new
    if elsewhere := after.pop(None, None):
        yield DiffPiece(Markup(), elsewhere)
    rows: list[str] = []
    for hunk, lines in zip(file.hunks, hunks, strict=True):
        if not plain and (hunk.new_start > 1 or rows):
            rows.append(f'<div class="gap">{escape(visible(hunk.heading))}</div>')
        for line in lines:
            rows.append(_row(line._replace(mark="") if plain else line, quoted.get(line, ())))
            if line in after:
                yield DiffPiece(_blocks(rows), after.pop(line))
                rows = []
    if rows:
        yield DiffPiece(_blocks(rows), ())


def _lines(hunk: Hunk) -> list[Line]:
    return [Line(row.mark, row.number, row.text) for row in hunk.rows()]


def _places(
    hunks: list[list[Line]], findings: Sequence[Reported]
) -> tuple[dict[Line, list[Reported]], dict[Line | None, list[Reported]]]:
    """Find the findings that quote each line, and those whose note follows it.

    An open finding always has a note: at its line, or at the top (`None`) if no hunk holds that.
    """
    numbered = by_place(line for hunk in hunks for line in hunk) if findings else {}
    quoted = defaultdict(list)
    after: dict[Line | None, list[Reported]] = defaultdict(list)
    for finding in findings:
        own = flagged(numbered, finding)
        for line in own:
            quoted[line].append(finding)
        if own:
            after[own[-1]].append(finding)
        elif finding.status == "open":
            after[numbered.get((finding.side, finding.line))].append(finding)
    return quoted, after


def _row(line: Line, quoted_by: Sequence[Reported]) -> str:
    marks = ""
    if quoted_by:
        names = escape(" ".join(finding.id for finding in quoted_by))
        marks = f' data-quoted-by="{names}" data-urgency="{urgency(quoted_by[0])}"'
    code = escape(visible(line.text), quote=False)
    number = line.number or ""
    return f'<div class="{_CLASSES[line.mark]}" data-n="{number}"{marks}>{code}</div>'


def _blocks(rows: list[str]) -> Markup:
    blocks = (rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK))
    return Markup(
        "".join(f'<div class="code lazy n{len(block)}">{"".join(block)}</div>' for block in blocks)
    )
