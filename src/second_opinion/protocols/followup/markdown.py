"""`so followup` as Markdown."""

from collections.abc import Iterator

from second_opinion.protocols.followup.result import FollowupResult
from second_opinion.text.escaping import quoted
from second_opinion.text.parts import answer, byline, notices, panel_key


def blocks(result: FollowupResult) -> Iterator[str]:
    answered = sum(not opinion.error_kind for opinion in result.opinions)
    yield "# Follow-up"
    yield byline(result, f"{answered} of {len(result.opinions)} panelists responded")
    yield from notices(result)
    yield quoted(result.question)
    for opinion in result.opinions:
        yield "---"
        yield from answer(opinion, "##")
    yield from panel_key(result)
