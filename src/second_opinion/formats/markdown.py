"""Results as Markdown."""

from collections.abc import Sequence
from importlib import import_module

from second_opinion.model.result import KINDS, Result


def render(rounds: Sequence[Result]) -> str:
    return "\n\n---\n\n".join(map(_page, rounds)) + "\n"


def _page(result: Result) -> str:
    blocks = import_module(f"second_opinion.{KINDS[result.kind].markdown}").blocks(result)
    return "\n\n".join(filter(None, blocks))
