"""Results as Markdown. Each kind of result has a module here, whose `blocks` yields its paragraphs."""

from collections.abc import Sequence
from importlib import import_module

from second_opinion.model.result import Result


def render(rounds: Sequence[Result]) -> str:
    pages = ("\n\n".join(filter(None, import_module(f"{__package__}.{each.kind}").blocks(each))) for each in rounds)
    return "\n\n---\n\n".join(pages) + "\n"
