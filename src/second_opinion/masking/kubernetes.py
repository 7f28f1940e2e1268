"""Finds the data of a Kubernetes Secret. Only single words and passphrases count, so a forged one hides no code."""

from collections.abc import Iterator

from msgspec import Struct

from second_opinion.masking.literals import is_literal, is_stand_in
from second_opinion.masking.spans import MARGIN, Span, regex

_KIND = r"""kind["']?: ?["']?Secret(?![\w.(])"""
_LINE = rf"(?m)^({MARGIN})([^\r\n]*)"
_DATA = r"""["']?(?:data|stringData)["']?:"""
_ENTRY = (
    r"""(?:["']?(?P<name>[\w.-]++)["']?(?:: +| ?= ?(?![=\s]|$)))?+"""
    r"""(?:(?P<quote>["'])(?P<quoted>[^"'\\]+)(?P=quote),?|(?P<bare>[^\s"'\\;|&<>(){}\[\]]+)(?<![:,]))(?: +#.*| *)"""
)
_INLINE = rf"""{_DATA} ?\{{([^{{}}]*+)\}}"""
_INLINE_VALUE = r""": ?["']?([^\s"'\\,;|&<>()\[\]]+)["']? ?(?:,|$)"""


class _Mapping(Struct):
    column: int
    values: list[Span] = []
    is_secret: bool = False
    in_data: bool = False


def secret_data(text: str) -> Iterator[Span]:
    if not regex(_KIND).search(text):
        return
    every: list[_Mapping] = []
    nested: list[_Mapping] = []  # those that the current line is in, outermost first
    for line in regex(_LINE).finditer(text):
        margin, content = line.groups()
        column = len(margin)
        if margin.endswith("---"):
            nested.clear()
        if not content or content.startswith("#"):
            continue
        starts_item = margin[1:].endswith("- ") or margin == "- "
        while nested and (
            nested[-1].column > column or (starts_item and nested[-1].column == column)
        ):
            nested.pop()
        if not nested or nested[-1].column < column:
            nested.append(_Mapping(column))
            every.append(nested[-1])
        here = nested[-1]
        here.in_data = bool(regex(_DATA).match(content))
        if regex(_KIND).search(content):
            here.is_secret = True
        here.values += _inline_values(content, line.start(2))
        if owner := next((mapping for mapping in nested[:-1] if mapping.in_data), None):
            owner.values += _entry_value(content, line.start(2))
    for mapping in every:
        if mapping.is_secret:
            yield from mapping.values


def _entry_value(content: str, offset: int) -> Iterator[Span]:
    if entry := regex(_ENTRY).fullmatch(content):
        group = "quoted" if entry["quoted"] else "bare"
        value = entry[group]
        if not is_stand_in(value) and (" " not in value or is_literal(value, "")):
            yield offset + entry.start(group), offset + entry.end(group), "secret"


def _inline_values(content: str, offset: int) -> Iterator[Span]:
    for data in regex(_INLINE).finditer(content):
        for value in regex(_INLINE_VALUE).finditer(content, *data.span(1)):
            if not is_stand_in(value[1]):
                yield offset + value.start(1), offset + value.end(1), "secret"
