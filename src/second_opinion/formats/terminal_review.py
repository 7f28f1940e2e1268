"""A review for a terminal. It ends with the verdict again and the next step, as that stays on the screen."""

import os
import platform
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

from rich.style import Style
from rich.text import Text

from second_opinion.formats.labels import (
    cost,
    facts,
    other_views,
    ruling,
    split_headline,
    tone,
    who,
)
from second_opinion.formats.lines import Line, excerpt, trimmed, visible
from second_opinion.formats.prose import TITLE, WORDS
from second_opinion.formats.terminal_text import (
    FAINT,
    TONES,
    Lines,
    badge,
    blocks,
    byline,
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
from second_opinion.protocols.review import markdown as words
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.text import parts
from second_opinion.text.escaping import one_line
from second_opinion.text.parts import count, notices, panel_key

_SEVERITIES = {"blocker": "red", "major": "yellow", "minor": "blue", "note": ""}
_MARKS = {"complete": "✓", "partial": "!", "invalid": "✗", "failed": "✗"}
_INDENT = "  "
_RECAPPED = 8
_REACH = 2


def review(result: ReviewResult, width: int, *, latest: bool) -> Lines:
    return spaced(_parts(result, width, latest))


def _parts(result: ReviewResult, width: int, latest: bool) -> Iterator[Iterable[Text]]:
    name, verdict, caveat = split_headline(words.headline(result))
    title = Text.assemble(
        f"{name}: ",
        (verdict, TONES[tone(verdict)]),
        (f" {caveat}" * bool(caveat), "yellow"),
        (f" · {one_line(result.target)}", "not bold"),
    )
    yield [*ruled(title, width), *wrap(byline(inline(parts.byline(result)).plain), width)]
    yield [line for seat in (*result.seats, *result.further_calls) for line in _seat(seat, width)]
    yield [
        line for notice in notices(result) for line in wrap(inline(notice, style="yellow"), width)
    ]
    yield blocks("\n\n".join(parts.command(result.command)), width)
    for heading, findings in words.sections(result):
        yield ruled(Text(heading), width)
        yield from (_finding(finding, result, width) for finding in findings)
    yield blocks("\n\n".join(words.matrix(result)), width)
    yield _listed("Dropped", map(_dropped, result.dropped), width)
    strengths = (
        Text.assemble(inline(each.text, TITLE), _aside(who(each.raised_by)))
        for each in result.strengths
    )
    yield _listed("Strengths", strengths, width)
    yield _listed("Coverage", map(inline, words.coverage_lines(result)), width)
    yield blocks("\n\n".join(panel_key(result)), width)
    yield [*ruled(Text(), width), *_verdict(result, verdict, caveat, width)]
    yield _ending(result, width, latest)


def _seat(seat: SeatReport, width: int) -> Lines:
    line = inline(parts.seat_line(seat))
    line.stylize(FAINT if seat.status == "complete" else "", len(one_line(seat.label)))
    if seat.dropped:
        line.append(f" · {count(seat.dropped, 'finding')} dropped", FAINT)
    return hanging(Text(f"{_MARKS[seat.status]} ", TONES[tone(seat.status)]), line, width)


def _finding(finding: Reported, result: ReviewResult, width: int) -> Lines:
    inner = width - len(_INDENT)
    place = Text.assemble(_place(finding, result), _aside(who(finding.raised_by), *facts(finding)))
    yield from hanging(
        _lead(finding), inline(finding.title, TITLE, "bold" * (finding.status == "open")), width
    )
    yield from prefixed(spaced([wrap(place, inner), *_case(finding, result, inner)]), _INDENT)


def _case(finding: Reported, result: ReviewResult, width: int) -> Iterator[Iterable[Text]]:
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
        yield blocks("\n\n".join(words.reproduction(finding.proof)), width)


def _ruling(said: Judgement, finding: Reported, result: ReviewResult) -> Text:
    line = inline(ruling(said, result))
    in_sight = finding.status == "open" and said.quote.strip() == finding.quote.strip()
    if said.quote and not in_sight:
        return Text.assemble(
            line, "\n", _place(said, result), (f"  {visible(' '.join(said.quote.split()))}", FAINT)
        )
    return line


def _code(finding: Reported, width: int) -> Lines:
    if finding.evidence == "none" or not (lines := excerpt(finding)):
        lead = Text("It quotes: " if finding.evidence == "none" else "", FAINT)
        yield from (
            hanging(lead, Text(visible(finding.quote.strip())), width)
            if finding.quote.strip()
            else ()
        )
        return
    quoted = [index for index, line in enumerate(lines) if line.is_quoted_by(finding)] or [
        0,
        len(lines),
    ]
    lines = trimmed(lines[max(quoted[0] - _REACH, 0) : quoted[-1] + _REACH + 1])
    digits = len(str(max((line.number for line in lines), default=0)))
    for line in lines:
        yield from _line(line, finding, digits, width)


def _line(line: Line, finding: Reported, digits: int, width: int) -> Lines:
    quoted = line.is_quoted_by(finding)
    style = "" if quoted else FAINT
    bar = Text("┃", _colour(finding)) if quoted else Text("│", FAINT)
    mark = (line.mark or " ", {"+": "green", "-": "red"}.get(line.mark, ""))
    number = line.number if line.side == finding.side else ""  # the other side's would only confuse
    indent = min(line.indent, width // 3)
    gutter = Text.assemble((f"{number:>{digits}} ", style), bar, mark, " " * (indent + 1))
    below = Text.assemble(" " * (digits + 1), bar, " " * (indent + 4))
    code = Text(visible(line.text[indent:]), "bold" if quoted else FAINT)
    return prefixed(wrap(code, width - len(below)), gutter, below)


def _verdict(result: ReviewResult, verdict: str, caveat: str, width: int) -> Lines:
    yield from hanging(
        Text.assemble(badge(verdict), " "),
        Text(one_line(f"{result.reason} {caveat}"), "bold"),
        width,
    )
    blocking = [finding for finding in (*result.findings, *result.unsettled) if finding.blocking]
    yield from [Text()] * bool(blocking)
    for finding in blocking[:_RECAPPED]:
        lead = _lead(finding)
        lead.align("left", max(len(_lead(each)) for each in blocking[:_RECAPPED]))
        yield from hanging(
            lead, Text.assemble(inline(finding.title, TITLE), "  ", _place(finding, result)), width
        )
    if len(blocking) > _RECAPPED:
        yield Text(f"and {len(blocking) - _RECAPPED} more, above", FAINT)


def _ending(result: ReviewResult, width: int, latest: bool) -> Lines:
    yield from wrap(Text(cost(result), FAINT), width)
    if latest and (step := words.next_step(result)):
        yield from hanging(Text("Next: ", "bold"), inline(step), width)
    if latest and result.run:
        yield from hanging(
            Text("In a browser: ", FAINT), inline(f"`so runs show {result.run[-8:]} --open`"), width
        )


def _dropped(each: Dropped) -> Text:
    about = _aside(each.severity, each.file or "?", who(each.raised_by))
    return Text.assemble(inline(each.title, TITLE), about, "\n", (one_line(each.reason), FAINT))


def _listed(title: str, items: Iterable[Text], width: int) -> Lines:
    if lines := [line for item in items for line in hanging(Text("• ", FAINT), item, width)]:
        yield from (*ruled(Text(title), width), *lines)


def _lead(finding: Reported) -> Text:
    return Text.assemble(
        (finding.id, "bold"), " ", (finding.severity, f"bold {_colour(finding)}"), "  "
    )


def _colour(finding: Reported) -> str:
    return _SEVERITIES[finding.severity] if finding.status == "open" else FAINT


def _aside(*asides: str) -> Text:
    return Text("".join(f" {unbroken(f'· {one_line(fact)}')}" for fact in asides), FAINT)


def _place(finding: Reported | Judgement, result: ReviewResult) -> Text:
    """A link only to a file that is in the project. It names the host, so that it means the same over SSH."""
    path = os.path.normpath(Path(result.root, finding.file))
    url = None
    if result.root and Path(path).is_relative_to(result.root) and os.path.isfile(path):
        url = (
            Path(path).as_uri().replace("file://", f"file://{quote(platform.node())}", 1)
            + f"#{finding.line}"
        )
    return Text(f"{one_line(visible(finding.file))}:{finding.line}", Style(color="cyan", link=url))
