"""What the report of `so ask` says."""

from collections.abc import Iterator

from second_opinion.protocols.ask.result import AskResult
from second_opinion.text import parts
from second_opinion.text.money import cost
from second_opinion.text.view import (
    Block,
    Code,
    Divider,
    Emphasis,
    Heading,
    Headline,
    Paragraph,
    RawLine,
    ResultView,
)


def view(result: AskResult) -> ResultView:
    return ResultView(
        headline=Headline("Second opinion"),
        blocks=tuple(_blocks(result)),
        explanation=parts.explanation(result),
    )


def _blocks(result: AskResult) -> Iterator[Block]:
    yield parts.byline(
        result, ("mode ", Code(result.mode)), parts.responded(result.opinions), cost(result.usage)
    )
    if result.attached:
        yield Paragraph(("attached: ", RawLine(result.attached)))
    if result.workspace:
        yield Paragraph(("read-only repo access: ", Code(result.workspace)))
    yield from parts.notices(result)
    if result.synthesis or result.chair_skipped:
        yield from _synthesis(result)
        yield Divider()
        yield Heading(2, "Individual opinions")
        yield from parts.answers(result.opinions, level=3)
    else:
        yield from parts.answers(result.opinions)
    yield from parts.panel_key(result)


def _synthesis(result: AskResult) -> Iterator[Block]:
    yield Divider()
    if result.synthesis:
        yield from parts.answer(result.synthesis, 2, "Panel synthesis")
    else:
        yield Heading(2, "Panel synthesis")
        yield Paragraph(Emphasis(RawLine(f"Skipped: {result.chair_skipped}.")))
    if result.chair_clipped:
        clipped = RawLine(", ".join(result.chair_clipped))
        yield Paragraph(Emphasis(("The chair saw only the first 256 KB from ", clipped, ".")))
