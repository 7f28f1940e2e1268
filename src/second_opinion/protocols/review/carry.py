"""Carries the last round's findings over to the code as it is now."""

from collections.abc import Sequence

from second_opinion.model.finding import Place
from second_opinion.model.reported import CODE, Judgement
from second_opinion.model.target import TargetFile
from second_opinion.protocols.review.state import ReviewState

_BACK = "The code that it quoted is back."


def carry_over(case: ReviewState, delta: Sequence[TargetFile]) -> None:
    """Follow each finding's line through the change, and reopen a fixed one whose code is back."""
    changed = {file.path: file for file in delta}
    for finding in list(case.docket.findings.values()):
        if not (file := changed.get(finding.file)) or finding.side == "old" or finding.by_code:
            continue
        if file.text is not None:
            shift = _line_after(file, finding.line) - finding.line
            end = finding.end_line and finding.end_line + shift
            case.docket.update(finding.id, line=finding.line + shift, end_line=end)
        place = case.index.locate(
            finding.file, case.docket.findings[finding.id].line, finding.quote
        )
        # The same text on a line that was there before is other code, such as a guarded twin.
        if isinstance(place, Place) and _is_added(place, changed.get(place.file)):
            case.docket.move(finding.id, place)
            if finding.status == "fixed":
                case.docket.reopen(
                    finding.id, Judgement(by=CODE, role="script", stance="back", reason=_BACK)
                )


def _line_after(file: TargetFile, line: int) -> int:
    """Where a line is now, or where it used to be if it is gone."""
    shift = 0
    for hunk in file.hunks:
        old = hunk.old_start
        for text in hunk.lines:
            if text[0] != "+" and old >= line:
                return max(line + shift, 1)
            shift += {"+": 1, "-": -1}.get(text[0], 0) if old <= line else 0
            old += text[0] != "+"
    return max(line + shift, 1)


def _is_added(place: Place, file: TargetFile | None) -> bool:
    lines = (line for hunk in (file.hunks if file else ()) for line in hunk.numbered())
    return place.side == "new" and any(
        mark == "+" and place.line <= n <= place.end_line for mark, n, _ in lines
    )
