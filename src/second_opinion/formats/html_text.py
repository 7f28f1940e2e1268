"""Draws the blocks of a view as HTML."""

from collections.abc import Iterable
from typing import assert_never

from markdown_it.common.utils import escapeHtml
from markupsafe import Markup

from second_opinion.formats import prose
from second_opinion.text import view
from second_opinion.text.escaping import one_line, printable


def document(result: view.ResultView) -> Markup:
    return draw((result.headline.heading(), *result.blocks, view.Paragraph(result.last_line)))


def draw(blocks: Iterable[view.Block]) -> Markup:
    return Markup("".join(f"{html}\n" for html in map(_block, blocks) if html))


def line(phrase: view.Phrase) -> Markup:
    return Markup(_phrase(phrase).strip())


def byline(block: view.Byline) -> Markup:
    return line(view.joined(" · ", *block.facts))


def _block(block: view.Block) -> str:
    match block:
        case view.Heading(level, phrase, aside):
            title = (phrase, " (", aside, ")") if aside else phrase
            return f"<h{level}>{line(title)}</h{level}>"
        case view.Paragraph(phrase):
            return f"<p>{line(phrase)}</p>" if phrase else ""
        case view.Byline():
            return f'<p class="byline">{byline(block)}</p>'
        case view.Bullets(items):
            return f"<ul>\n{_each('li', items)}</ul>" if items else ""
        case view.Grid(rows):
            titles, *body = rows
            cells = "".join(f"<tr>{_each('td', row)}</tr>" for row in body)
            return f"<table><tr>{_each('th', titles)}</tr>{cells}</table>"
        case view.RawBlock(text):
            return f"<blockquote>\n{prose.ANSWER.render(printable(text))}</blockquote>"
        case view.CodeBlock(text, language):
            named = f' class="language-{language}"' if language else ""
            code = escapeHtml(printable(text).strip("\n"))
            return f"<blockquote>\n<pre><code{named}>{code}\n</code></pre>\n</blockquote>"
        case view.NextStep(phrase):
            return f'<p class="next">Next: {line(phrase)}</p>'
        case view.Divider():
            return "<hr>"
        case _:
            assert_never(block)


def _each(tag: str, phrases: Iterable[view.Phrase]) -> str:
    return "".join(f"<{tag}>{line(phrase)}</{tag}>\n" for phrase in phrases)


def _phrase(phrase: view.Phrase) -> str:
    match phrase:
        case str():
            return escapeHtml(printable(phrase))
        case view.RawLine(text):
            html: str = prose.ANSWER.renderInline(one_line(text))
            return html
        case view.Code(text):
            return f"<code>{escapeHtml(one_line(text))}</code>"
        case view.Strong(text):
            return f"<strong>{_phrase(text)}</strong>"
        case view.Emphasis(inner):
            return f"<em>{_phrase(inner)}</em>"
        case view.VerdictWord(text, tone):
            return f'<b class="{tone}">{_phrase(text)}</b>'
        case _:
            return "".join(map(_phrase, phrase))
