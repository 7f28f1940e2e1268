"""A round without a result, as Markdown."""

from collections.abc import Iterator

from second_opinion.model.unfinished import Unfinished
from second_opinion.text.escaping import code, inline
from second_opinion.text.parts import answer, byline, panel_key


def blocks(result: Unfinished) -> Iterator[str]:
    yield "# Still running" if result.status == "running" else "# Failed"
    yield byline(result, code(f"so {result.mode}"))
    if result.status == "running":
        yield f"There is no result yet. {code(f'so runs wait {result.run}')} waits for it."
    else:
        yield f"There is no result: {inline(result.error).removesuffix('.')}."
    for opinion in result.opinions:
        yield "---"
        yield from answer(opinion, "##")
    yield from panel_key(result)
