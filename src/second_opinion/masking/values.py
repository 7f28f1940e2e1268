"""Masks every value of a settings file, whatever its format. What is not known to be a key or structure is a value."""

import re
from collections.abc import Iterator

from second_opinion.masking.spans import marker, regex

_MASK = marker("value")
_MARKER = r"\[masked [A-Za-z ]+\]"
_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+'"""
# A template that lacks its closing braces is kept too: that is the kind of fault a reviewer is there to find.
_TEMPLATE = (
    r"\$?\{\{(?=-?[ .$]|[\w.]{1,60}\}\})[^{}]*+\}{0,2}|\{%[- ][^{}]*+\}?|<%[=-]? [^<>]*+>"
    r"|\$\{[A-Za-z_][\w.]*+(?:\}|:?[-=?]|:)|^\$[A-Z_]+$"
)
_TEMPLATE_LITERAL = rf"""\b(?:include|template|define|required|index|eq|ne) (?:[.$][\w.]* )?(?:{_STRING})|({_STRING})"""
_KEY = (
    r"(?:(?:export|set|readonly) +)?(?://[\w./:-]+:)?(?:[^\x00-\x7f]|[\w@$<])(?:[^\x00-\x7f]|[\w./<\[\]-])*+"
    r"(?:[ \t]*=(?!=)|[ \t]*:(?=\s|$))[ \t]*"
)
_TEMPLATED_KEY = r"\{\{[^{}\"']*+\}\}:(?:[ \t]+|$)"
_END_OF_BASE64 = r"(?=.*[a-z])(?=.*[A-Z\d])[A-Za-z\d+/]+=+"
_STRUCTURE = (
    r"---|\.\.\.|-----(?:BEGIN|END) [A-Z\d ]+-----|\[\[?(?!masked )[A-Za-z][\w .:/\"-]*\]\]?"
    r"|[a-z_]+(?: +\"[\w.-]+\")* *\{"
)
_BLOCK = r"(?:[&!][\w!-]+ +)?[|>][+\d-]{0,2}(?=\s+#|$)"
_HEREDOC = r"<<[-~]?[\"']?(\w+)[\"']?"
_NETRC = r"(?:machine|login|password|account|default)\s+[^\s=:]"
_NETRC_WORD = rf"(\b(?:machine|login|password|account)\s+|^default\s+)|(?:{_MARKER}|{_STRING}|\S+)"
_NO_SECRET = ("true", "false", "null")
_FLOW = (
    rf"(?P<kept>(?:{_STRING})(?=\s*[:=])|[A-Za-z_][\w.-]*+(?=\s+=\s|:\s))|(?P<template>{_MARKER}|{_TEMPLATE})"
    rf"|(?P<string>{_STRING})|[\s\[\]{{}},:=]|(?P<bare>#.*|[\"'].*|[^\s\[\]{{}},]+)"
)


def mask_values(text: str) -> str:
    """Mask every value and comment, and keep keys, structure, template expressions and line numbers."""
    reader = _Reader()
    return "".join(
        reader.line(*match.groups())
        for match in regex(r"([ \t\ufeff]*)([^\r\n]*)(\r?\n?)").finditer(text)
    )


class _Reader:
    """Takes a file line by line, and remembers a value that goes on past its line."""

    def __init__(self) -> None:
        self._block: int | None = None  # the column of the key whose block scalar is open
        self._closer = ""  # what ends the open string, heredoc or key body
        self._continued = False  # the last line ended in a backslash

    def line(self, indent: str, content: str, ending: str) -> str:
        body = content.rstrip()
        if not body:
            return indent + content + ending
        continued = self._continued
        self._continued = body.endswith("\\")
        if self._closer:
            masked = self._up_to_closer(body)
        elif continued or (self._block is not None and len(indent) > self._block):
            masked = _scalar(body)
        else:
            self._block = None
            masked = self._entry(body, len(indent))
        if self._continued and not masked.endswith("\\"):
            masked += "\\"
        return indent + masked + content[len(body) :] + ending

    def _up_to_closer(self, body: str) -> str:
        closer = self._closer
        if closer[0] not in "\"'":
            if body == closer or (closer == "-----END " and regex(_STRUCTURE).fullmatch(body)):
                self._closer = ""
                return body
            return _scalar(body)
        for match in regex(rf"\\.|{closer}").finditer(body):
            if match[0] == closer:
                self._closer = ""
                return _scalar(body[: match.start()]) + closer + _after_value(body[match.end() :])
        return _scalar(body)

    def _entry(self, body: str, column: int) -> str:
        if regex(_STRUCTURE).fullmatch(body):
            if body.startswith("-----BEGIN "):
                self._closer = "-----END "
            return body
        if comment := regex(r"(?:#+|;+|//(?![\w./:-]+:\w+=))\s*").match(body):
            return comment[0] + _scalar(body[comment.end() :])
        if regex(_NETRC).match(body):
            return regex(_NETRC_WORD).sub(lambda word: word[1] or _MASK, body)
        dashes = _leading(r"(?:-(?: +|$))*+", body)
        body = body[len(dashes) :]
        if regex(_END_OF_BASE64).fullmatch(body):
            return dashes + _MASK
        key = _leading(rf"{_KEY}|{_TEMPLATED_KEY}|(?:{_STRING})\s*(?:=\s*|:\s+(?=[|>]))", body)
        value = body[len(key) :]
        if block := regex(_BLOCK).match(value):
            self._block = column + len(dashes) if key else column
            return dashes + key + block[0] + _after_value(value[block.end() :])
        return dashes + key + self._value(value, has_key=bool(key))

    def _value(self, value: str, *, has_key: bool) -> str:
        if heredoc := regex(_HEREDOC).fullmatch(value):
            self._closer = heredoc[1]
            return value
        quote = _leading("\"\"\"|'''|[\"']", value)
        if quote and (has_key or len(quote) == 3):
            self._closer = quote
            return quote + self._up_to_closer(value[len(quote) :])
        if regex(rf"(?!{_TEMPLATE}|{_MARKER})[\"'\[\]{{}},]").match(value):
            return "".join(_flow(value))
        return _scalar(value)


def _leading(pattern: str, text: str) -> str:
    match = regex(pattern).match(text)
    return match[0] if match else ""


def _after_value(rest: str) -> str:
    kept = _leading(r"[\s,;\]}]*+(?:#\s*)?", rest)
    return kept + _scalar(rest[len(kept) :])


def _flow(text: str) -> Iterator[str]:
    """Yield the masked pieces of a line of JSON, or of an inline list or table."""
    for token in regex(_FLOW).finditer(text):
        if token["string"]:
            yield token[0][0] + _scalar(token[0][1:-1]) + token[0][-1]
        elif token["template"]:
            yield _scalar(token[0])
        elif token["bare"] and token[0] not in _NO_SECRET:
            yield f'"{_MASK}"'  # in quotes, so that JSON stays JSON
        else:
            yield token[0]


def _scalar(value: str) -> str:
    """Mask all of one value but its template expressions."""
    if value in _NO_SECRET:
        return value
    pieces = []
    done = 0
    for template in regex(_TEMPLATE).finditer(value):
        pieces += [
            _plain(value[done : template.start()], after_template=done > 0),
            _template(template[0]),
        ]
        done = template.end()
    return "".join([*pieces, _plain(value[done:], after_template=done > 0)])


def _plain(text: str, *, after_template: bool) -> str:
    if not text.strip(" \t\"':/@.,-_{}\\"):
        return text
    if after_template and text.endswith("}"):  # it closes `${NAME:-default}`
        return _MASK + "}"
    return _MASK


def _template(expression: str) -> str:
    def literal(match: re.Match[str]) -> str:
        if not match[1] or len(match[1]) == 2:
            return match[0]
        return match[1][0] + _MASK + match[1][-1]

    return regex(_TEMPLATE_LITERAL).sub(literal, expression)
