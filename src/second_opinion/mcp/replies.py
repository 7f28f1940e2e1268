"""Outcomes as tool results: fields for a program, and the same as Markdown for a reader."""

from typing import Any

import msgspec
from mcp import types

from second_opinion import formats
from second_opinion.errors import Exit, SoError
from second_opinion.formats import json
from second_opinion.mcp import reviews
from second_opinion.mcp.work import Outcome
from second_opinion.model.rounds import Unfinished
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.protocols.route.result import Route
from second_opinion.protocols.route.text import render_route
from second_opinion.text.escaping import printable


def finished(outcome: Outcome) -> types.CallToolResult:
    if isinstance(outcome, Route):
        return _reply(render_route(outcome), msgspec.to_builtins(outcome), outcome.exit_code)
    if isinstance(outcome, Unfinished) and outcome.status == "running":
        return running(outcome.run)
    has_none = isinstance(outcome, Unfinished) or outcome.exit_code in (
        Exit.ERROR,
        Exit.INVALID,
        Exit.INTERRUPTED,
    )
    if isinstance(outcome, ReviewResult):
        text = reviews.text(outcome)
        fields = reviews.fields(outcome)
    else:
        text = formats.render([outcome])
        fields = json.public(outcome)
    return _reply(text, fields, outcome.exit_code, error=has_none)


def running(run: str) -> types.CallToolResult:
    text = f'No result yet, which is not a pass. Call the result tool with run "{run}"; do not start another run.'
    return _reply(text, {"status": "running", "run": run, "next": text}, Exit.INCONCLUSIVE)


def failed(error: Exception) -> types.CallToolResult:
    text = (
        printable(f"This failed, so nothing was judged: {error}").encode(errors="replace").decode()
    )
    if "--yes" in text:
        text += " Only the user can agree; a tool call cannot."
    code = error.exit_code if isinstance(error, SoError) else Exit.ERROR
    return _reply(text, {"status": "error", "error": text}, code, error=True)


def _reply(
    text: str, fields: dict[str, Any], code: Exit, *, error: bool = False
) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)],
        structured_content={"status": "finished"} | fields | {"exit_code": int(code)},
        is_error=error,
    )
