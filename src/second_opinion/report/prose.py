"""Parses Markdown for a terminal or a page. There are no links, images or HTML: what looks like one stays text."""

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from second_opinion.report.text import printable

_ACTIVE = ["link", "image", "autolink", "reference"]
_CODE = ("fence", "code_block", "code_inline")


def _parser(*disabled: str) -> MarkdownIt:
    parser = MarkdownIt("js-default", {"breaks": True, "maxNesting": 30}).disable([*_ACTIVE, *disabled])
    parser.core.ruler.push("tidy", _tidy)
    return parser


def _tidy(state: StateCore) -> None:
    for token in _every(state):
        token.content = printable(token.content)  # an entity such as &#x202e; has only now become a character
        token.attrs.pop("style", None)  # a column's alignment, which the page's policy would refuse
        if token.markup == "__":  # far more often __init__ than bold
            token.type, token.tag, token.nesting, token.content = "text", "", 0, "__"


def _restore_comments(state: StateCore) -> None:
    """`report.text` escapes the start of a comment even in code, where no parser undoes it."""
    for token in _every(state):
        if token.type in _CODE:
            token.content = token.content.replace("&lt;!--", "<!--")


def _every(state: StateCore) -> list[Token]:
    return [each for token in state.tokens for each in token.children or [token]]


# For what the modules beside this one write.
REPORT = _parser()
REPORT.core.ruler.push("comments", _restore_comments)
# For a seat's own words, in which a backslash or an entity is meant as it stands.
WORDS = _parser("escape", "entity", "heading", "lheading", "hr")
# For a title, where only code spans count.
TITLE = _parser("escape", "entity", "emphasis", "strikethrough")
