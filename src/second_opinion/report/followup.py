"""`so followup` as Markdown."""

from collections.abc import Iterator

from second_opinion.model.followup import FollowupResult
from second_opinion.report.parts import answer, byline, notices, panel_key
from second_opinion.report.text import quoted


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
