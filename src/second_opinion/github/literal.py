"""Other people's text for GitHub, where it must not ping, link or format.

The text is parsed, and written out again as paragraphs and code. GitHub finds mentions and
references after it has undone escapes, so code is the only text that it leaves alone.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from markdown_it.token import Token

from second_opinion.formats.prose import POSTED, TITLE
from second_opinion.text.escaping import code, fenced, one_line, printable

_WORD = re.compile(r"""([("']*+)([^ ]*[^ )"'.,;:!?])?([^ ]* *)""")
# Markup, mentions and references; addresses and emoji; commit IDs; ticket numbers such as GH-12.
_ACTIVE = re.compile(r"[`*_~\\<>&\[\]|$@#]|:.|www\.|[0-9a-f]{7}|[a-z]-[0-9]", re.IGNORECASE)
_STARTS_BLOCK = re.compile(r"^(?=[-+=:])|^\d+(?=[.)])")
# A fence keeps only a language that is merely coloured: GitHub acts on `suggestion` or `mermaid`.
_LANGUAGES = re.compile(
    r"bash|c|cpp|csharp|css|diff|go|html|java|javascript|js|json|jsx|kotlin|php|py|python|rb|ruby"
    r"|rust|sh|shell|sql|swift|toml|ts|tsx|typescript|xml|yaml"
)


class _Span(NamedTuple):
    text: str
    is_code: bool = False


def words(text: str, limit: int = 400) -> str:
    """Make text inert for the middle of one of our own lines."""
    (parsed,) = TITLE.parseInline(clip(one_line(text), limit))
    return _line(parsed.children or [])


def passage(text: str, limit: int, *, label: str = "") -> str:
    """Make Markdown inert, and keep its code as it is. Our own `label` goes in front."""
    blocks = list(_blocks(POSTED.parse(clip(printable(text), limit))))
    if label and blocks:
        gap = "\n\n" if blocks[0].startswith(("```", "\\")) else " "
        blocks[0] = f"{label}{gap}{blocks[0]}"
    return "\n\n".join(blocks)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def _blocks(tokens: Iterable[Token]) -> Iterator[str]:
    marker = ""  # of the list item that has just begun
    for token in tokens:
        if token.type == "list_item_open":
            marker = f"{token.info}. " if token.info else "- "
        elif token.type in ("fence", "code_block"):
            language = token.info.strip().lower()
            yield fenced(token.content, language if _LANGUAGES.fullmatch(language) else "")
        elif token.type == "inline":
            for is_break, line in groupby(token.children or [], _is_break):
                if not is_break and (text := _line(line)):
                    yield _STARTS_BLOCK.sub(r"\g<0>\\", marker + text, count=1)
                    marker = ""


def _is_break(token: Token) -> bool:
    return token.type.endswith("break")


def _line(tokens: Iterable[Token]) -> str:
    spans: list[_Span] = []
    for span in _merged(map(_span, tokens)):
        spans += [span] if span.is_code else _defused(span.text)
    return one_line("".join(code(text) if is_code else text for text, is_code in _merged(spans)))


def _span(token: Token) -> _Span:
    if token.nesting:  # bold is dropped; the marks of other emphasis may be code
        return _Span("" if token.markup == "**" else token.markup)
    return _Span(token.content, token.type == "code_inline" and bool(token.content.strip()))


def _merged(spans: Iterable[_Span]) -> Iterator[_Span]:
    """Join neighbours of one kind: text may be active only as a whole, and backticks must not touch."""
    for is_code, row in groupby((span for span in spans if span.text), lambda span: span.is_code):
        yield _Span("".join(span.text for span in row), is_code)


def _defused(text: str) -> Iterator[_Span]:
    """Turn each word that GitHub would act on into code, without the punctuation around it."""
    for lead, word, trail in _WORD.findall(re.sub(r"\s", " ", text)):
        yield from (_Span(lead), _Span(word, bool(_ACTIVE.search(word))), _Span(trail))
