"""`so ask` as Markdown."""

from collections.abc import Iterator

from second_opinion.protocols.ask.result import AskResult
from second_opinion.text.escaping import code, inline
from second_opinion.text.parts import answer, byline, notices, panel_key


def blocks(result: AskResult) -> Iterator[str]:
    answered = sum(not opinion.error_kind for opinion in result.opinions)
    yield "# Second opinion"
    yield byline(
        result,
        f"mode {code(result.mode)}",
        f"{answered} of {len(result.opinions)} panelists responded",
    )
    yield f"attached: {inline(result.attached)}" if result.attached else ""
    yield f"read-only repo access: {code(result.workspace)}" if result.workspace else ""
    yield from notices(result)
    chaired = result.synthesis or result.chair_skipped
    if chaired:
        yield "---"
        if result.synthesis:
            yield from answer(result.synthesis, "##", "Panel synthesis")
        else:
            yield from ("## Panel synthesis", f"_Skipped: {result.chair_skipped}._")
        if result.chair_clipped:
            yield f"_The chair saw only the first 256 KB from {inline(', '.join(result.chair_clipped))}._"
        yield from ("---", "## Individual opinions")
    for opinion in result.opinions:
        yield "---"
        yield from answer(opinion, "###" if chaired else "##")
    yield from panel_key(result)
