"""Draws the blocks of a view as styled lines."""

from collections.abc import Iterable
from typing import assert_never

from rich.text import Text

from second_opinion.formats import terminal_text
from second_opinion.formats.prose import ANSWER
from second_opinion.formats.terminal_text import FAINT, TONES, Lines
from second_opinion.text import view
from second_opinion.text.escaping import one_line, printable


def draw(blocks: Iterable[view.Block], width: int) -> Lines:
    return terminal_text.spaced(_block(block, width) for block in blocks)


def styled(phrase: view.Phrase, style: str = "") -> Text:
    return Text.assemble(_phrase(phrase), style=style)


def byline(block: view.Byline, width: int) -> Lines:
    """Draw a byline faintly, and break it only between its facts."""
    facts = [_phrase(fact).plain.replace("`", "") for fact in block.facts]
    later = [terminal_text.unbroken(f"· {fact}") for fact in facts[1:]]
    return terminal_text.wrap(Text(" ".join([*facts[:1], *later]), FAINT), width)


def _block(block: view.Block, width: int) -> Iterable[Text]:
    match block:
        case view.Heading(level, phrase, aside):
            title = _phrase(phrase)
            if aside:
                title.append(styled((" (", aside, ")"), f"not bold {FAINT}"))
            return terminal_text.heading(title, level, width)
        case view.Paragraph(phrase):
            return terminal_text.wrap(_phrase(phrase), width)
        case view.Byline():
            return byline(block, width)
        case view.Bullets(items):
            return terminal_text.bullets(map(_phrase, items), width)
        case view.Grid(rows):
            return terminal_text.table([list(map(_phrase, row)) for row in rows], width)
        case view.RawBlock(text):
            return terminal_text.behind_bar(terminal_text.blocks(text, width - 2, ANSWER))
        case view.CodeBlock(text, language):
            code = printable(text).strip("\n")
            return terminal_text.behind_bar(terminal_text.code_lines(code, language, width - 2))
        case view.NextStep(phrase):
            return terminal_text.wrap(Text.assemble(("Next:", "bold"), " ", _phrase(phrase)), width)
        case view.Divider():
            return ()  # the heading below it draws a rule of its own
        case _:
            assert_never(block)


def _phrase(phrase: view.Phrase) -> Text:
    match phrase:
        case str():
            return Text(printable(phrase))
        case view.RawLine(text):
            return terminal_text.inline(text, ANSWER)
        case view.Code(text):
            return Text.assemble((terminal_text.code_span(one_line(text)), terminal_text.CODE))
        case view.Strong(text):
            return Text.assemble((one_line(text), f"bold {TONES[view.tone(text)]}".strip()))
        case view.Emphasis(inner):
            return Text.assemble(styled(inner, "italic"))
        case view.VerdictWord(text, tone):
            return Text.assemble((text, TONES[tone]))
        case _:
            return Text.assemble(*map(_phrase, phrase))
