"""Results as text. Renderers get the blind view, so they cannot show more than the user asked for."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from second_opinion.model.result import Result
    from second_opinion.text.view import ResultView

# Each format is a module here with `render(rounds) -> str`, imported only when it is asked for.
FORMATS = {
    "md": "markdown",
    "json": "json",
    "html": "html",
    "sarif": "sarif",
    "github": "github",
    "lines": "jump_list",
}
SUFFIXES = {".md": "md", ".txt": "md", ".json": "json", ".html": "html", ".sarif": "sarif"}


def render(rounds: "Sequence[Result]", format: str = "md") -> str:
    """Write the rounds of one run, which are given in order, in a format."""
    text: str = import_module(f"{__name__}.{FORMATS[format]}").render(rounds)
    return text


def view_of(result: "Result") -> "ResultView":
    """Ask a result's protocol what its report says."""
    from second_opinion.model.result import KINDS

    view: ResultView = import_module(f"second_opinion.{KINDS[result.kind].view}").view(result)
    return view
