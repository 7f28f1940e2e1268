"""The job summary of GitHub Actions."""

import os
from collections.abc import Sequence

from second_opinion.cli.streams import warn
from second_opinion.formats import markdown
from second_opinion.github import summary
from second_opinion.model.result import Result
from second_opinion.model.rounds import deciding
from second_opinion.protocols.review.result import ReviewResult

_LIMIT = 1000 * 1024  # GitHub drops a step's whole summary once it passes 1 MiB


def write_summary(rounds: Sequence[Result]) -> None:
    """Add the report to the job's summary, if this is a job. A failure changes no exit code."""
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    result = deciding(rounds)
    try:
        with open(path, "ab") as file:
            room = max(_LIMIT - os.fstat(file.fileno()).st_size, 0)
            if isinstance(result, ReviewResult):
                text = summary.summary(result, limit=room)
            elif len((text := markdown.render(rounds)).encode()) > room:
                lines = text.encode()[:room].rpartition(b"\n")[0].decode()
                text = f"{lines}\n\n_There is no room for the rest. The log has the full report._"
            file.write(f"\n{text}\n".encode())
    except OSError as error:
        warn(f"cannot write the job summary {path}: {error.strerror}. The log has the full report.")
