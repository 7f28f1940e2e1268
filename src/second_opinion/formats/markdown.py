"""Results as Markdown."""

from collections.abc import Sequence

from second_opinion.formats import view_of
from second_opinion.model.result import Result
from second_opinion.text.markdown import draw
from second_opinion.text.view import Paragraph


def render(rounds: Sequence[Result]) -> str:
    return "\n\n---\n\n".join(map(_report, rounds)) + "\n"


def _report(result: Result) -> str:
    view = view_of(result)
    return draw((view.headline.heading(), *view.blocks, Paragraph(view.last_line)))
