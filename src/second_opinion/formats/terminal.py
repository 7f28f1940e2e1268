"""Results for a terminal. A review has a layout of its own; any other kind is drawn from its Markdown."""

from collections.abc import Sequence

from rich.text import Text

from second_opinion.formats import markdown
from second_opinion.formats.labels import cost
from second_opinion.formats.terminal_review import review
from second_opinion.formats.terminal_text import FAINT, Lines, blocks, spaced, to_ansi, wrap
from second_opinion.model.result import Result
from second_opinion.protocols.review.result import ReviewResult

_WIDEST = 110  # longer lines of prose are hard to follow


def render(rounds: Sequence[Result], *, width: int, colour: bool) -> str:
    width = min(width, _WIDEST)
    pages = (
        review(each, width, latest=each is rounds[-1])
        if isinstance(each, ReviewResult)
        else _other(each, width)
        for each in rounds
    )
    return to_ansi(spaced(pages), colour=colour)


def render_markdown(text: str, *, width: int, colour: bool) -> str:
    return to_ansi(blocks(text, min(width, _WIDEST)), colour=colour)


def _other(result: Result, width: int) -> Lines:
    text = markdown.render([result])
    body, _, last = text.rstrip("\n").rpartition("\n")
    # Scripts read it: last, whole and unstyled.
    verdict = [Text(last)] if last.startswith("VERDICT: ") else []
    ending = [*wrap(Text(cost(result), FAINT), width)] if result.kind != "unfinished" else []
    return spaced((blocks(body if verdict else text, width), ending + verdict))
