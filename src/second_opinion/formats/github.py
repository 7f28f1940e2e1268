"""Results for a GitHub Actions log: annotations, then the whole report."""

import os
from collections.abc import Sequence

from second_opinion.errors import Exit
from second_opinion.formats import markdown
from second_opinion.formats.alerts import Alert, alerts, describe, outcome
from second_opinion.model.result import Result
from second_opinion.model.rounds import deciding
from second_opinion.text.escaping import one_line, printable

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = str.maketrans({"%": "%25", "\n": "%0A", ":": "%3A", ",": "%2C"})


def render(rounds: Sequence[Result]) -> str:
    result = deciding(rounds)
    # First, because GitHub shows only ten annotations of each level for a step.
    level = "notice" if result.exit_code == Exit.OK else "error"
    lines = [_command(level, outcome(result), title="Second Opinion")]
    lines += map(_annotation, alerts(result))
    token = os.urandom(16).hex()  # no text in the report can then act as a workflow command
    lines += [
        "::group::Full report",
        f"::stop-commands::{token}",
        markdown.render(rounds),
        f"::{token}::",
        "::endgroup::",
    ]
    return "\n".join(lines) + "\n"


def _annotation(alert: Alert) -> str:
    finding = alert.finding
    title = f"{finding.id} ({finding.severity}): {one_line(finding.title)}"
    return _command(
        _COMMANDS[alert.level],
        describe(alert),
        file=finding.file,
        line=alert.line,
        endLine=alert.end_line,
        title=title,
    )


def _command(name: str, message: str, **properties: str | int) -> str:
    given = (
        f"{key}={printable(str(value)).translate(_IN_PROPERTY)}"
        for key, value in properties.items()
        if value
    )
    return f"::{name} {','.join(given)}::{printable(message).translate(_IN_MESSAGE)}"
