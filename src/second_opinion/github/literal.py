"""Other people's text for GitHub, where it must not ping, link or format.

GitHub finds mentions and references after it has undone escapes, so code is the only text that it leaves alone.
"""

import re
from collections.abc import Iterator

from second_opinion.text.escaping import code, fenced, one_line, printable

_WORD = re.compile(
    r"""([("']*+)(?:`([^`]{1,400})`(?=[)"'.,;:!?]*+(?: |$))|([^ ]*[^ )"'.,;:!?]))?([^ ]*)"""
)
# Markup, mentions and references; addresses and emoji; commit IDs; ticket numbers such as GH-12.
_ACTIVE = re.compile(r"[`*_~\\<>&\[\]|$@#]|:.|www\.|[0-9a-f]{7}|[a-z]-[0-9]", re.IGNORECASE)
_STARTS_BLOCK = re.compile(r"^(?=[-+=:])|^\d+(?=[.)])")
_CODE_BLOCK = re.compile(r"^ *```[^`\n]*\n(.*?)(?:^ *```+ *$|\Z)", re.MULTILINE | re.DOTALL)


def words(text: str, limit: int = 400) -> str:
    """Make text inert for the middle of one of our own lines."""
    return _WORD.sub(_inert, clip(one_line(text), limit))


def passage(text: str, limit: int) -> str:
    return "\n\n".join(filter(None, _blocks(clip(printable(text), limit))))


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def _blocks(text: str) -> Iterator[str]:
    for index, part in enumerate(_CODE_BLOCK.split(text)):
        if index % 2:
            yield fenced(part)  # without its language, which could be `suggestion` or `mermaid`
        else:
            yield from (
                _STARTS_BLOCK.sub(r"\g<0>\\", words(line, len(line)), count=1)
                for line in part.split("\n")
            )


def _inert(match: re.Match[str]) -> str:
    lead, span, word, trail = match.groups("")
    if span.strip():
        return lead + code(span) + trail
    return lead + (code(word) if _ACTIVE.search(word) else word) + trail
