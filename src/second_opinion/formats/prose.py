"""Parses Markdown for a terminal or a page. There are no links, images or HTML: what looks like one stays text."""

from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from second_opinion.text.escaping import printable

_ACTIVE = ["link", "image", "autolink", "reference"]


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
    """Turn emphasis back into text where it is really code: `__init__`, `a*b*c`, `2**n + 3**m`."""
    opened: list[tuple[Token, str]] = []
    before = ""  # the character in front of this token
    for token in tokens:
        if token.nesting > 0:
            opened.append((token, before))
        elif token.nesting < 0:
            opening, lead = opened.pop()
            follows_code = lead.isascii() and (lead.isalnum() or lead in (")", "]", "/", ","))
            if token.markup in ("__", "*") or follows_code:
                _make_text(opening, opening.markup)
                _make_text(token, token.markup)
        if token.content or token.type != "text":
            before = token.content[-1:]


def _lower_headings(state: StateCore) -> None:
    """Put a model's headings two levels down, below ours."""
    for token in state.tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"


def _reflow(state: StateCore) -> None:
    """Join the lines of each paragraph that is not inside a quote or a list."""
    for opening, words in pairwise(state.tokens):
        if opening.type == "paragraph_open" and not opening.level:
            for token in words.children or []:
                if token.type == "softbreak":
                    _make_text(token, " ")


def _make_text(token: Token, content: str) -> None:
    token.type = "text"
    token.tag = ""
    token.nesting = 0
    token.content = content


def _every(state: StateCore) -> list[Token]:
    return [each for token in state.tokens for each in token.children or [token]]


# For a document that is not a result, such as the demo's narration.
DOCUMENT = _parser()
DOCUMENT.core.ruler.push("reflow", _reflow)
# For the raw text in a view. A line of dashes under a sentence is a rule, not a heading.
ANSWER = _parser("lheading")
ANSWER.core.ruler.push("headings", _lower_headings)
# For a finding's detail and fix, in which a backslash or an entity is meant as it stands.
WORDS = _parser("escape", "entity", "heading", "lheading", "hr")
# For a title, where only code spans count.
TITLE = _parser("escape", "entity", "emphasis", "strikethrough")
