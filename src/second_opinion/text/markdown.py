"""Draws the blocks of a view as Markdown."""

from collections.abc import Iterable
from typing import assert_never

from second_opinion.text import view
from second_opinion.text.escaping import code, fenced, inline, quoted


def draw(blocks: Iterable[view.Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks)))


def _block(block: view.Block) -> str:
    match block:
        case view.Heading(level, phrase, aside):
            title = f"{'#' * level} {_phrase(phrase)}"
            return f"{title} ({_phrase(aside)})" if aside else title
        case view.Paragraph(phrase):
            return _phrase(phrase)
        case view.Byline(facts):
            return " · ".join(map(_phrase, facts))
        case view.Bullets(items):
            return "\n".join(f"- {_phrase(item)}".rstrip() for item in items)
        case view.Grid(rows):
            titles, *body = rows
            return "\n".join(map(_row, (titles, ["---"] * len(titles), *body)))
        case view.RawBlock(text):
            return quoted(text)
        case view.CodeBlock(text, language):
            return quoted(fenced(text, language))
        case view.NextStep(phrase):
            return f"Next: {_phrase(phrase)}"
        case view.Divider():
            return "---"
        case _:
            assert_never(block)


def _row(cells: Iterable[view.Phrase]) -> str:
    drawn = [_phrase(cell).replace("|", "\\|") for cell in cells]
    return f"| {' | '.join(drawn)} |"


def _phrase(phrase: view.Phrase) -> str:
    match phrase:
        case str():
            return phrase
        case view.RawLine(text):
            return inline(text)
        case view.Code(text):
            return code(text)
        case view.Strong(text):
            return f"**{text}**"
        case view.Emphasis(inner):
            return f"_{_phrase(inner)}_"
        case view.VerdictWord(text):
            return text
        case _:
            return "".join(map(_phrase, phrase))
