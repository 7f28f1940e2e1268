"""Open findings as `FILE:LINE: SEVERITY: [F1] TITLE`, which editors read as a list of places."""

import os
from collections.abc import Sequence
from pathlib import Path

from second_opinion.formats.alerts import Alert, alerts
from second_opinion.formats.lines import visible
from second_opinion.history.lookup import worktree_of
from second_opinion.model.result import Result
from second_opinion.model.rounds import deciding
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.target.files import native, safe_path_text
from second_opinion.text.escaping import one_line


def render(rounds: Sequence[Result]) -> str:
    result = deciding(rounds)
    return entries(result, alerts(result))


def entries(result: Result, found: Sequence[Alert]) -> str:
    """Write a line for each of a result's alerts, with its path from the current folder."""
    root = _root(result)
    return "".join(
        f"{_path(root, finding.file)}:{line or 1}: {finding.severity}: "
        f"[{finding.id}] {one_line(finding.title)}\n"
        for finding, line in ((alert.finding, alert.line) for alert in found)
    )


def _root(result: Result) -> str:
    if isinstance(result, ReviewResult) and os.path.isdir(native(result.root)):
        return native(result.root)
    return str(worktree_of(Path()))


def _path(root: str, file: str) -> str:
    path = os.path.join(root, native(file))
    if Path(path).drive == Path.cwd().drive:
        path = os.path.relpath(path)
    return visible(safe_path_text(path)).replace("\n", "<U+000A>")
