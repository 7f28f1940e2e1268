"""A review as GitHub shows it: comments beside the code, and a summary for a pull request or a job."""

from collections.abc import Collection, Iterable, Iterator

from second_opinion.formats.alerts import Alert, alerts, ending, explanation
from second_opinion.github.literal import clip, passage, words
from second_opinion.github.model import Comment
from second_opinion.model.reported import Reported
from second_opinion.protocols.review.markdown import tags
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.text.escaping import code, fenced
from second_opinion.text.parts import count

_BODY_BYTES = 60_000  # GitHub takes 65,536 characters
_PASSAGE = 3000
_LISTED = 30


def comments(result: ReviewResult) -> list[Comment]:
    """The findings that count and whose place is certain."""
    return [
        Comment(
            id=each.finding.id,
            fingerprint=each.fingerprint,
            path=each.finding.file,
            side=each.finding.side,
            line=each.finding.line,
            end_line=max(each.finding.line, each.finding.end_line),
            body=_joined(
                [f"**{_tags(each.finding)}:** {words(each.finding.title)}", *_argument(each)]
            ),
        )
        for each in alerts(result)
        if not each.caveat
    ]


def summary(result: ReviewResult, inline: Collection[str] = (), limit: int = _BODY_BYTES) -> str:
    """Findings whose IDs are in `inline` get one line. What does not fit in `limit` bytes is said to be missing."""
    found = alerts(result)
    apart = [each for each in found if each.finding.id not in inline]
    blocks = [
        f"## Second Opinion: {ending(result).lower()}",
        words(explanation(result), _PASSAGE),
        _byline(result),
        *(f"Note: {words(notice, _PASSAGE)}" for notice in result.notices),
        *_listed(
            "Not reviewed",
            [f"{code(e.file)}: {words(e.reason)}" for e in result.coverage.not_reviewed],
        ),
        *_listed(
            "Beside the code", [_line(each.finding) for each in found if each.finding.id in inline]
        ),
        *map(_in_full, apart),
        *_listed(
            "Closed",
            [
                f"{_line(f)} ({f.status})"
                for f in (*result.findings, *result.unsettled)
                if f.status != "open"
            ],
        ),
        *_listed(
            "Dropped",
            [f"{d.severity}: {words(d.title)} ({words(d.reason)})" for d in result.dropped],
        ),
    ]
    for index, block in enumerate(blocks):
        if (limit := limit - len(block.encode()) - 2) < 0:
            rest = f"_There is no room for the rest. The full report has all {count(len(found), 'open finding')}._"
            return _joined([*blocks[:index], rest])
    return _joined(blocks)


def _byline(result: ReviewResult) -> str:
    counted = sum(seat.status == "complete" for seat in result.seats)
    return f"{counted} of {count(len(result.seats), 'panelist')} gave a full review of {words(result.target)}."


def _tags(finding: Reported) -> str:
    return ", ".join(tags(finding)).capitalize()


def _line(finding: Reported) -> str:
    return f"**{finding.id}** {finding.severity}, {code(f'{finding.file}:{finding.line}')}: {words(finding.title)}"


def _in_full(alert: Alert) -> str:
    finding = alert.finding
    place = code(f"{finding.file}:{finding.line}") + ", in removed code" * (finding.side == "old")
    quote = fenced(clip(finding.quote, _PASSAGE)) if finding.quote.strip() else ""
    title = f"### {finding.id} ({', '.join(tags(finding))}): {words(finding.title)}"
    return _joined([title, place, quote, *_argument(alert)])


def _argument(alert: Alert) -> Iterator[str]:
    finding = alert.finding
    yield passage(finding.detail, _PASSAGE) if finding.detail != finding.title else ""
    yield passage(f"Fix: {finding.fix}", _PASSAGE) if finding.fix else ""
    credit = [
        f"Raised by {', '.join(finding.raised_by)} ({count(finding.families, 'model family', 'model families')})."
    ]
    credit += [f"{said.by}: {said.stance}." for said in finding.rulings]
    yield f"<sub>{words(' '.join([*credit, alert.caveat]))}</sub>"


def _listed(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        more = [f"and {len(lines) - _LISTED:,} more"] if len(lines) > _LISTED else []
        yield f"### {title}\n\n" + "\n".join(f"- {line}" for line in (*lines[:_LISTED], *more))


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks))
