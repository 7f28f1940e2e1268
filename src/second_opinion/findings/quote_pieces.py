"""Cuts a quote that joins real lines, or adds a remark, into the pieces that must each be found."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_MAX_PIECES = 6
_ELLIPSIS = re.compile(r"(?<=\s)(?:(?://|#) ?)?\[?(?:\.\.\.|…)\]?(?=\s)")
_REMARK = re.compile(r"(?<=\s)(?:\((?=[^\n]*\)\Z)|(?:<--?|←|—)\s(?=[^\n]*\Z))")


class Pieces(NamedTuple):
    texts: list[str]
    whole_lines: bool  # each must be a whole line, or any cut would make a false quote true


def cuts(quote: str) -> Iterator[Pieces]:
    """Yield each way to read `quote` as `a ... b`, `a; b` or `a  (remark)`."""
    text = quote.strip()
    remarks = list(_REMARK.finditer(text))[-_MAX_PIECES:]
    for remark in remarks:
        yield Pieces([text[: remark.start()]], whole_lines=True)
    for body in (text, *(text[: remark.start()] for remark in remarks[-1:])):
        if 1 < len(texts := _ELLIPSIS.split(body)) <= _MAX_PIECES:
            yield Pieces(texts, whole_lines=body != text)
        if 1 < len(texts := re.split(r";\s+", body.strip().removesuffix(";"))) <= _MAX_PIECES:
            yield Pieces(texts, whole_lines=True)
