"""`so debate` as Markdown."""

from collections.abc import Iterator

from second_opinion.protocols.debate.result import DebateResult, Point
from second_opinion.text.escaping import inline, quoted
from second_opinion.text.parts import answer, byline, listed, notices, panel_key, spent


def blocks(result: DebateResult) -> Iterator[str]:
    held = sum(not speech.error_kind for speech in result.transcript)
    yield "# Debate" if result.complete else f"# Debate: stopped in turn {len(result.transcript)}"
    yield quoted(result.question)
    yield byline(result, result.style, f"{held} of {result.turns} turns", spent(result.usage))
    yield from notices(result)
    yield from listed("## Agreed", [*map(_point, result.agreements)] or ["Nothing."])
    yield from listed(
        "## Open", [*map(_point, result.open_points)] or ["No point was listed as open."]
    )
    yield from listed("## Withdrawn", map(_point, result.withdrawn))
    yield "## Transcript"
    for speech in result.transcript:
        yield from answer(speech, "###", f"Turn {speech.turn}: {speech.role}")
    yield from panel_key(result)


def _point(point: Point) -> str:
    unanswered = "; the other side had no turn to answer" * (
        point.status == "open" and not point.answered
    )
    return f"{point.id}: {inline(point.text)} ({inline(point.by)}{unanswered})"
