"""Parses Markdown for a terminal or a page. There are no links, images or HTML: what looks like one stays text."""

from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from second_opinion.text.escaping import printable

_ACTIVE = ["link", "image", "autolink", "reference"]
_CODE = ("fence", "code_block", "code_inline")


def _parser(*disabled: str) -> MarkdownIt:
    parser = MarkdownIt("js-default", {"breaks": True}).disable([*_ACTIVE, *disabled])
    parser.core.ruler.push("tidy", _tidy)
    return parser


def _tidy(state: StateCore) -> None:
    for token in _every(state):
        # An entity such as &#x202e; has only now become a character.
        token.content = printable(token.content)
        token.attrs.pop("style", None)  # a column's alignment, which the page's policy would refuse
    for token in state.tokens:
        _keep_code_whole(token.children or [])


def _keep_code_whole(tokens: list[Token]) -> None:
    """In talk of code, `__init__`, `a*b*c` and `2**n + 3**m` are not emphasis, and their marks must not vanish."""
    opened: list[tuple[Token, str]] = []
    before = ""
    for token in tokens:
        if token.nesting > 0:
            opened.append((token, before))
        elif token.nesting < 0:
            opening, lead = opened.pop()
            if token.markup in ("__", "*") or (
                lead.isascii() and (lead.isalnum() or lead in (")", "]", "/", ","))
            ):
                for mark in (opening, token):
                    mark.type, mark.tag, mark.nesting, mark.content = "text", "", 0, mark.markup
        before = token.content[-1:] or before * (token.type == "text")


def _restore_comments(state: StateCore) -> None:
    """`report.text` escapes the start of a comment even in code, where no parser undoes it."""
    for token in _every(state):
        if token.type in _CODE:
            token.content = token.content.replace("&lt;!--", "<!--")


def _mark_our_paragraphs(state: StateCore) -> None:
    """Outside a quote, a paragraph is ours: it can be reflowed, and how it starts says what it is."""
    for opening, words in pairwise(state.tokens):
        if opening.type == "paragraph_open" and not opening.level:
            if words.content.startswith("run `"):
                opening.attrs["class"] = "byline"
            elif words.content.startswith("Next: "):
                opening.attrs["class"] = "next"
            for token in words.children or []:
                if token.type == "softbreak":
                    token.type, token.content = "text", " "


def _every(state: StateCore) -> list[Token]:
    return [each for token in state.tokens for each in token.children or [token]]


# For what the modules beside this one write.
REPORT = _parser()
REPORT.core.ruler.push("comments", _restore_comments)
REPORT.core.ruler.push("ours", _mark_our_paragraphs)
# For a seat's own words, in which a backslash or an entity is meant as it stands.
WORDS = _parser("escape", "entity", "heading", "lheading", "hr")
# For a title, where only code spans count.
TITLE = _parser("escape", "entity", "emphasis", "strikethrough")
