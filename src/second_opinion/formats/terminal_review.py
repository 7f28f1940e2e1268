"""A review for a terminal. It ends with the verdict again and the next step, as that stays on the screen."""

import os
import platform
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

from rich.style import Style
from rich.text import Text

from second_opinion.formats.labels import cost, facts, other_views, who
from second_opinion.formats.lines import Line, excerpt, trimmed, visible
from second_opinion.formats.prose import TITLE, WORDS
from second_opinion.formats.terminal_blocks import byline, draw, styled
from second_opinion.formats.terminal_text import (
    DIFF_MARKS,
    FAINT,
    TONES,
    Lines,
    badge,
    blocks,
    bullets,
    hanging,
    inline,
    prefixed,
    ruled,
    spaced,
    unbroken,
    wrap,
)
from second_opinion.model.reported import Dropped, Judgement, Reported
from second_opinion.model.result import SeatReport
from second_opinion.protocols.review import view
from second_opinion.protocols.review.result import ReviewResult, Strength
from second_opinion.text import parts
from second_opinion.text.escaping import one_line
from second_opinion.text.view import Code, VerdictWord, tone

_SEVERITIES = {"blocker": "red", "major": "yellow", "minor": "blue", "note": ""}
_MARKS = {"complete": "✓", "partial": "!", "invalid": "✗", "failed": "✗"}
_INDENT = "  "
_RECAPPED = 8  # how many blocking findings are named again under the verdict
_REACH = 2  # lines of code on each side of a quote


def review(result: ReviewResult, width: int, *, latest: bool) -> Lines:
    return spaced(_parts(result, width, latest))


def _parts(result: ReviewResult, width: int, latest: bool) -> Iterator[Iterable[Text]]:
    headline = view.headline(result)
    verdict = headline.verdict
    assert verdict  # every review has one
    caveat = f" ({headline.caveat})" if headline.caveat else ""
    title = Text.assemble(
        f"{headline.name}: ",
        (verdict.text, TONES[verdict.tone]),
        (caveat, "yellow"),
        (f" · {one_line(result.target)}", "not bold"),
    )
    yield [*ruled(title, width), *byline(parts.byline(result), width)]
    yield [line for seat in (*result.seats, *result.further_calls) for line in _seat(seat, width)]
    notices = [styled(notice.phrase, "yellow") for notice in parts.notices(result)]
    yield [line for notice in notices for line in wrap(notice, width)]
    yield draw(parts.command(result.command), width)
    for heading, findings in view.sections(result):
        yield ruled(Text(heading), width)
        for finding in findings:
            yield _finding(finding, result, width)
    yield draw(view.matrix(result), width)
    lists = {
        "Dropped": [_dropped(each) for each in result.dropped],
        "Strengths": [_strength(each) for each in result.strengths],
        "Coverage": [styled(each) for each in view.coverage_lines(result)],
    }
    for heading, items in lists.items():
        if items:
            yield [*ruled(Text(heading), width), *bullets(items, width)]
    yield draw(parts.panel_key(result), width)
    yield [*ruled(Text(), width), *_verdict(verdict, result.reason + caveat, width)]
    yield _recap(result, width)
    yield _ending(result, width, latest)


def _seat(seat: SeatReport, width: int) -> Lines:
    line = styled(parts.seat_line(seat))
    line.stylize(FAINT if seat.status == "complete" else "", len(one_line(seat.label)))
    if seat.dropped:
        line.append(f" · {parts.count(seat.dropped, 'finding')} dropped", FAINT)
    return hanging(Text(f"{_MARKS[seat.status]} ", TONES[tone(seat.status)]), line, width)


def _finding(finding: Reported, result: ReviewResult, width: int) -> Lines:
    inner = width - len(_INDENT)
    place = Text.assemble(_place(finding, result), _aside(who(finding.raised_by), *facts(finding)))
    title = inline(finding.title, TITLE, "bold" if finding.status == "open" else "")
    yield from hanging(_lead(finding), title, width)
    yield from prefixed(spaced([wrap(place, inner), *_details(finding, result, inner)]), _INDENT)


def _details(finding: Reported, result: ReviewResult, width: int) -> Iterator[Iterable[Text]]:
    if finding.status not in ("fixed", "withdrawn"):
        yield _code(finding, width)
        said = list(blocks(finding.detail, width, WORDS)) if finding.detail != finding.title else []
        if finding.fix and finding.status == "open":
            said += prefixed(blocks(finding.fix, width - 5, WORDS), Text("Fix: ", "green"))
        yield said
    views = other_views(finding) if finding.status == "open" else []
    heard = [
        Text.assemble(f"{one_line(by)}: ", inline(title, TITLE), style=FAINT) for by, title in views
    ]
    heard += [_ruling(each, finding, result) for each in finding.rulings]
    yield [line for each in heard for line in hanging(Text("↳ ", FAINT), each, width)]
    if finding.proof and finding.status != "fixed":
        yield draw(view.reproduction(finding.proof), width)


def _ruling(said: Judgement, finding: Reported, result: ReviewResult) -> Text:
    line = styled(view.ruling_line(said, result, with_quote=False))
    in_sight = finding.status == "open" and said.quote.strip() == finding.quote.strip()
    if said.quote and not in_sight:
        return Text.assemble(
            line, "\n", _place(said, result), (f"  {visible(' '.join(said.quote.split()))}", FAINT)
        )
    return line


def _code(finding: Reported, width: int) -> Lines:
    if finding.evidence == "none" or not (lines := excerpt(finding)):
        lead = Text("It quotes: " if finding.evidence == "none" else "", FAINT)
        if finding.quote.strip():
            yield from hanging(lead, Text(visible(finding.quote.strip())), width)
        return
    quoted = [index for index, line in enumerate(lines) if line.is_quoted_by(finding)]
    if quoted:
        lines = trimmed(lines[max(quoted[0] - _REACH, 0) : quoted[-1] + _REACH + 1])
    digits = len(str(max((line.number for line in lines), default=0)))
    for line in lines:
        yield from _line(line, finding, digits, width)


def _line(line: Line, finding: Reported, digits: int, width: int) -> Lines:
    quoted = line.is_quoted_by(finding)
    style = "" if quoted else FAINT
    bar = Text("┃", _colour(finding)) if quoted else Text("│", FAINT)
    mark = (line.mark or " ", DIFF_MARKS.get(line.mark, ""))
    number = line.number if line.side == finding.side else ""  # the other side's would only confuse
    indent = min(line.indent, width // 3)
    gutter = Text.assemble((f"{number:>{digits}} ", style), bar, mark, " " * (indent + 1))
    below = Text.assemble(" " * (digits + 1), bar, " " * (indent + 4))
    code = Text(visible(line.text[indent:]), "bold" if quoted else FAINT)
    return prefixed(wrap(code, width - len(below)), gutter, below)


def _verdict(verdict: VerdictWord, reason: str, width: int) -> Lines:
    return hanging(Text.assemble(badge(verdict), " "), Text(one_line(reason), "bold"), width)


def _recap(result: ReviewResult, width: int) -> Lines:
    """Name the blocking findings again, a line each."""
    blocking = [finding for finding in (*result.findings, *result.unsettled) if finding.blocking]
    named = blocking[:_RECAPPED]
    for finding in named:
        lead = _lead(finding)
        lead.align("left", max(len(_lead(each)) for each in named))
        title = Text.assemble(inline(finding.title, TITLE), "  ", _place(finding, result))
        yield from hanging(lead, title, width)
    if len(blocking) > _RECAPPED:
        yield Text(f"and {len(blocking) - _RECAPPED} more, above", FAINT)


def _ending(result: ReviewResult, width: int, latest: bool) -> Lines:
    yield from wrap(Text(cost(result), FAINT), width)
    if latest and (step := view.next_step(result)):
        yield from hanging(Text("Next: ", "bold"), styled(step), width)
    if latest and result.run:
        yield from hanging(
            Text("In a browser: ", FAINT),
            styled(Code(f"so runs show {result.run[-8:]} --open")),
            width,
        )


def _dropped(each: Dropped) -> Text:
    about = _aside(each.severity, each.file or "?", who(each.raised_by))
    return Text.assemble(inline(each.title, TITLE), about, "\n", (one_line(each.reason), FAINT))


def _strength(each: Strength) -> Text:
    return Text.assemble(inline(each.text, TITLE), _aside(who(each.raised_by)))


def _lead(finding: Reported) -> Text:
    return Text.assemble(
        (finding.id, "bold"), " ", (finding.severity, f"bold {_colour(finding)}"), "  "
    )


def _colour(finding: Reported) -> str:
    return _SEVERITIES[finding.severity] if finding.status == "open" else FAINT


def _aside(*asides: str) -> Text:
    return Text("".join(f" {unbroken(f'· {one_line(fact)}')}" for fact in asides), FAINT)


def _place(finding: Reported | Judgement, result: ReviewResult) -> Text:
    """Show a file and line, as a link if the file is in the project.

    The link names the host, so that it means the same over SSH.
    """
    path = os.path.normpath(Path(result.root, finding.file))
    url = None
    if result.root and Path(path).is_relative_to(result.root) and os.path.isfile(path):
        url = (
            Path(path).as_uri().replace("file://", f"file://{quote(platform.node())}", 1)
            + f"#{finding.line}"
        )
    return Text(f"{one_line(visible(finding.file))}:{finding.line}", Style(color="cyan", link=url))
