"""A review as GitHub shows it: comments beside the code, and a summary for a pull request or a job."""

from collections.abc import Collection, Iterable, Iterator

from second_opinion.formats.alerts import Alert, alerts, ending
from second_opinion.formats.suggestion import suggestion
from second_opinion.github.literal import clip, passage, words
from second_opinion.github.model import Comment
from second_opinion.model.reported import Reported
from second_opinion.protocols.review.outline import replacement_diff, tags
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.protocols.review.view import view
from second_opinion.text.escaping import code, fenced
from second_opinion.text.markdown import draw
from second_opinion.text.parts import count, listed

_BODY_BYTES = 60_000  # GitHub takes 65,536 characters
_PASSAGE = 3000
_LISTED = 30


def comments(result: ReviewResult) -> list[Comment]:
    """Make a comment of each finding that counts and whose place is certain."""
    return [_comment(alert) for alert in alerts(result) if not alert.caveat]


def _comment(alert: Alert) -> Comment:
    finding = alert.finding
    return Comment(
        id=finding.id,
        fingerprint=alert.fingerprint,
        path=finding.file,
        side=finding.side,
        line=finding.line,
        end_line=max(finding.line, finding.end_line),
        body=_joined([f"**{_tags(finding)}:** {words(finding.title)}", *_argument(alert)]),
        suggestion=suggestion(finding),
    )


def summary(result: ReviewResult, inline: Collection[str] = (), limit: int = _BODY_BYTES) -> str:
    """Sum up a review in about `limit` bytes, and say so if the rest does not fit.

    Findings whose IDs are in `inline` have a comment of their own, so they get one line here.
    """
    found = alerts(result)
    kept = []
    for block in filter(None, _blocks(result, found, inline)):
        limit -= len(block.encode()) + 2
        if limit < 0:
            total = count(len(found), "open finding")
            kept.append(f"_There is no room for the rest. The full report has all {total}._")
            break
        kept.append(block)
    return _joined(kept)


def _blocks(result: ReviewResult, found: list[Alert], inline: Collection[str]) -> Iterator[str]:
    omitted = [f"{code(each.file)}: {words(each.reason)}" for each in result.coverage.not_reviewed]
    beside = [_line(each.finding) for each in found if each.finding.id in inline]
    findings = (*result.findings, *result.unsettled)
    closed = [f"{_line(each)} ({each.status})" for each in findings if each.status != "open"]
    dropped = [
        f"{each.severity}: {words(each.title)} ({words(each.reason)})" for each in result.dropped
    ]
    yield f"## Second Opinion: {ending(result).lower()}"
    yield words(view(result).explanation, _PASSAGE)
    yield _byline(result)
    for notice in result.notices:
        yield f"Note: {words(notice, _PASSAGE)}"
    yield draw(listed("Not reviewed", omitted, level=3, most=_LISTED))
    yield draw(listed("Beside the code", beside, level=3, most=_LISTED))
    for alert in found:
        if alert.finding.id not in inline:
            yield _in_full(alert)
    yield draw(listed("Closed", closed, level=3, most=_LISTED))
    yield draw(listed("Dropped", dropped, level=3, most=_LISTED))


def _byline(result: ReviewResult) -> str:
    counted = sum(seat.status == "complete" for seat in result.seats)
    return f"{counted} of {count(len(result.seats), 'panelist')} gave a full review of {words(result.target)}."


def _tags(finding: Reported) -> str:
    return ", ".join(tags(finding)).capitalize()


def _line(finding: Reported) -> str:
    return f"**{finding.id}** {finding.severity}, {code(f'{finding.file}:{finding.line}')}: {words(finding.title)}"


def _in_full(alert: Alert) -> str:
    finding = alert.finding
    place = code(f"{finding.file}:{finding.line}")
    if finding.side == "old":
        place += ", in removed code"
    quote = fenced(clip(finding.quote, _PASSAGE)) if finding.quote.strip() else ""
    title = f"### {finding.id} ({', '.join(tags(finding))}): {words(finding.title)}"
    if diff := replacement_diff(finding):
        quote = fenced(clip(diff, _PASSAGE), "diff")
    return _joined([title, place, quote, *_argument(alert)])


def _argument(alert: Alert) -> Iterator[str]:
    finding = alert.finding
    yield passage(finding.detail, _PASSAGE) if finding.detail != finding.title else ""
    yield passage(finding.fix, _PASSAGE, label="Fix:")
    for place in finding.support:
        yield f"It rests on {code(f'{place.file}:{place.line}')}: {code(clip(place.quote, 400))}"
    credit = [
        f"Raised by {', '.join(finding.raised_by)} ({count(finding.families, 'model family', 'model families')})."
    ]
    credit += [f"{said.by}: {said.stance}." for said in finding.rulings]
    yield f"<sub>{words(' '.join([*credit, alert.caveat]))}</sub>"


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks))
