"""What the report of `so debate` says."""

from collections.abc import Iterator

from second_opinion.protocols.debate.result import DebateResult, Point
from second_opinion.text import parts
from second_opinion.text.view import Block, Heading, Headline, Phrase, RawBlock, RawLine, ResultView


def view(result: DebateResult) -> ResultView:
    name = "Debate" if result.complete else f"Debate: stopped in turn {len(result.transcript)}"
    return ResultView(
        headline=Headline(name),
        blocks=tuple(_blocks(result)),
        explanation=parts.explanation(result),
    )


def _blocks(result: DebateResult) -> Iterator[Block]:
    held = sum(not speech.error_kind for speech in result.transcript)
    turns = f"{held} of {result.turns} turns"
    agreed = [_point(point) for point in result.agreements]
    still_open = [_point(point) for point in result.open_points]
    yield RawBlock(result.question)
    yield parts.byline(result, result.style, turns, parts.spent(result.usage))
    yield from parts.notices(result)
    yield from parts.listed("Agreed", agreed or ["Nothing."])
    yield from parts.listed("Open", still_open or ["No point was listed as open."])
    yield from parts.listed("Withdrawn", map(_point, result.withdrawn))
    yield Heading(2, "Transcript")
    for speech in result.transcript:
        yield from parts.answer(speech, 3, f"Turn {speech.turn}: {speech.role}")
    yield from parts.panel_key(result)


def _point(point: Point) -> Phrase:
    about = point.by
    if point.status == "open" and not point.answered:
        about += "; the other side had no turn to answer"
    return (f"{point.id}: ", RawLine(point.text), " (", RawLine(about), ")")
