"""A run as one self-contained page. Its policy allows our own style and script, by hash, and nothing else."""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from second_opinion.formats import html_diff, html_view, labels, lines, markdown, prose
from second_opinion.model.result import Result
from second_opinion.protocols.review import markdown as review
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.text import parts
from second_opinion.text.escaping import one_line, printable

_FOLDER = Path(__file__).with_name("page")


def render(rounds: Sequence[Result]) -> str:
    reviews = [each for each in rounds if isinstance(each, ReviewResult)]
    others = [
        (each, markdown.render([each])) for each in rounds if not isinstance(each, ReviewResult)
    ]
    # A conversation reads in order, but a verdict that stands comes first.
    if not reviews and rounds[0].kind != "ask":
        others.reverse()
    style = "\n".join([*(_asset(name) for name in ("page.css", "review.css")), html_diff.STYLE])
    script = _asset("page.js")
    template = _environment().get_template("review.html" if reviews else "page.html")
    return template.render(
        rounds=rounds,
        reviews=reviews,
        others=others,
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'",
    )


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {
        "words": review,
        "parts": parts,
        "view": html_view,
        "diff": html_diff,
        "labels": labels,
    }
    environment.filters |= {
        "document": _document,
        "report": lambda text: _blocks(prose.REPORT, text),
        "said": lambda text: _blocks(prose.WORDS, text),
        "line": lambda text: Markup(prose.REPORT.renderInline(one_line(text))),
        "title": lambda text: Markup(prose.TITLE.renderInline(one_line(text))),
        "visible": lines.visible,
        "tone": labels.tone,
        "who": labels.who,
    }
    return environment


def _document(text: str) -> Markup:
    """A result's Markdown, with the verdicts in its headings marked. A seat's headings are deeper, in a quote."""
    tokens = prose.REPORT.parse(printable(text))
    for opening, words in pairwise(tokens):
        if opening.type != "heading_open" or opening.level or not words.children:
            continue
        first = words.children[0]
        if verdict := labels.verdict_in(first.content):
            before, after = (
                escape(first.content[: verdict.start()]),
                escape(first.content[verdict.end() :]),
            )
            first.type = "html_inline"
            first.content = f'{before}<b class="{labels.tone(verdict[0])}">{verdict[0]}</b>{after}'
    return Markup(prose.REPORT.renderer.render(tokens, prose.REPORT.options, {}))


def _blocks(parser: MarkdownIt, text: str) -> Markup:
    return Markup(parser.render(printable(text)))


def _asset(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
