"""What a CI system is told: how a run ended, and the findings that still stand, each with a lasting identity."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from second_opinion.errors import Exit
from second_opinion.model.evidence import OUTPUT
from second_opinion.model.finding import at_least
from second_opinion.model.reported import Reported
from second_opinion.model.result import Result
from second_opinion.model.target import TargetFile
from second_opinion.model.unfinished import Unfinished
from second_opinion.protocols.audit.result import TASK, AuditResult, Blocker
from second_opinion.protocols.check.result import CheckResult, CheckRuling
from second_opinion.protocols.review.result import ReviewResult

Level = Literal["error", "warning", "note"]

_ENDINGS = {
    Exit.BLOCKED: "Blocked",
    Exit.NEEDS_PERSON: "A person must decide",
    Exit.INVALID: "Invalid",
    Exit.INTERRUPTED: "Interrupted, so it could not judge",
}
_UNSETTLED = "Its quote was not found, and it could not be settled."
_ADVISORY = "Advisory: not part of the verdict."
_WITHOUT_VERDICT = ("ask", "followup", "debate")


class Alert(NamedTuple):
    finding: Reported
    level: Level
    line: int  # in the file as it now is; 0 if that is unknown, or the file is gone
    end_line: int
    fingerprint: str
    caveat: str = ""


def is_judged(result: Result) -> bool:
    return result.exit_code in (Exit.OK, Exit.BLOCKED, Exit.NEEDS_PERSON)


def ending(result: Result) -> str:
    if result.exit_code == Exit.OK:
        return "Answered, with no verdict" if result.kind in _WITHOUT_VERDICT else "Passed"
    return _ENDINGS.get(result.exit_code, "Could not judge")


def explanation(result: Result) -> str:
    if isinstance(result, Unfinished):
        return (
            "It is still running."
            if result.status == "running"
            else f"{result.error.removesuffix('.')}."
        )
    said = [getattr(result, "reason", "")]
    said += ["This is a single-vendor review."] if getattr(result, "single_vendor", False) else []
    said += [
        f"{seat.label} failed ({seat.error_kind})." for seat in result.panelists if seat.error_kind
    ]
    return " ".join(filter(None, said))


def alerts(result: Result) -> list[Alert]:
    """In the result's own order, which is by rank."""
    files = {file.path: file for file in result.change} if isinstance(result, ReviewResult) else {}
    groups = _findings(result)
    prints = _fingerprints([each for findings in groups.values() for each in findings], files)
    return [
        Alert(
            each, _level(each, caveat == _ADVISORY), *_lines(each, files), prints[each.id], caveat
        )
        for caveat, findings in groups.items()
        for each in findings
        if each.status == "open"
    ]


def describe(alert: Alert) -> str:
    """As plain text, without the title."""
    finding = alert.finding
    parts = (
        finding.detail if finding.detail != finding.title else "",
        f"The change removes: {finding.quote.strip()}" if finding.side == "old" else "",
        f"Fix: {finding.fix}" if finding.fix else "",
        f"Raised by {', '.join(finding.raised_by)}. {alert.caveat}".strip(),
    )
    return "\n\n".join(filter(None, parts))


def _findings(result: Result) -> dict[str, Sequence[Reported]]:
    """By the caveat that goes with them."""
    if isinstance(result, ReviewResult):
        return {"": result.findings, _UNSETTLED: result.unsettled, _ADVISORY: result.advisory}
    if isinstance(result, CheckResult):
        checked = {check.id for check in result.checks}
        return {
            "": [
                *_failed_checks(result),
                *(each for each in result.findings if each.id not in checked),
            ]
        }
    if isinstance(result, AuditResult):
        held = (each for each in result.blockers if each.status == "open" and each.quote)
        return {"": [_blocking(each.id, each.title, each, each.held_by) for each in held]}
    return {}


def _failed_checks(result: CheckResult) -> Iterator[Reported]:
    for check in result.checks:
        failures = [
            w
            for w in check.rulings
            if w.stance == "fail" and not w.void and w.round == check.ruled_in
        ]
        if check.status == "fail" and failures:
            finding = _blocking(
                check.id, f"Failed: {check.text}", failures[0], tuple(word.by for word in failures)
            )
            yield replace(finding, detail=failures[0].reason, side=failures[0].side)


def _blocking(name: str, title: str, place: CheckRuling | Blocker, by: tuple[str, ...]) -> Reported:
    return Reported(
        id=name,
        title=title,
        file="" if place.file in (OUTPUT, TASK) else place.file,
        line=place.line,
        quote=place.quote,
        severity="blocker",
        raised_by=by,
        families=0,
        blocking=True,
    )


def _level(finding: Reported, advisory: bool) -> Level:
    if finding.blocking:
        return "error"
    return "warning" if at_least(finding.severity, "minor") and not advisory else "note"


def _lines(finding: Reported, files: dict[str, TargetFile]) -> tuple[int, int]:
    """Removed code is marked at the line that now stands in its place."""
    if finding.side == "new" and finding.file:
        return max(finding.line, 1), max(finding.end_line, finding.line, 1)
    file = files.get(finding.file)
    if not file or file.status == "deleted":
        return 0, 0
    rows = list(_rows(file))
    last = max((new for sign, _, new, _ in rows if sign != "-"), default=1)
    line = min(
        next((new for sign, old, new, _ in rows if sign != "+" and old >= finding.line), last), last
    )
    return line, line


def _rows(file: TargetFile) -> Iterator[tuple[str, int, int, str]]:
    """Each line of the diff: its sign, its old and new numbers, and its text."""
    for hunk in file.hunks:
        old, new = hunk.old_start, hunk.new_start
        for line in hunk.lines:
            yield line[0], old, max(new, 1), line[1:]
            old += line[0] != "+"
            new += line[0] != "-"


def _fingerprints(findings: Sequence[Reported], files: dict[str, TargetFile]) -> dict[str, str]:
    """Made from the code alone, because a model's words, severity and category differ from run to run.

    A quote stands for its longest line, which is likely to be in a longer or shorter quote of the same place.
    """
    changed: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    for path in {finding.file for finding in findings} & files.keys():
        for sign, old, new, text in _rows(files[path]):
            if sign != " ":
                changed[path, "new" if sign == "+" else "old", _squeezed(text)].append(
                    new if sign == "+" else old
                )
    prints: dict[str, str] = {}
    taken: Counter[str] = Counter()
    for finding in sorted(findings, key=lambda each: (each.line, not each.security)):
        quoted = enumerate(map(_squeezed, finding.quote.split("\n")), finding.line)
        line, text = max(quoted, key=lambda numbered: len(numbered[1]))
        # A check that failed for something missing; these are the user's words.
        text = text or finding.title
        twins = sum(other < line for other in changed[finding.file, finding.side, text])
        digest = hashlib.sha256(
            f"{finding.file}\0{finding.side}\0{text}\0{twins}".encode()
        ).hexdigest()[:16]
        taken[digest] += 1
        prints[finding.id] = f"{digest}:{taken[digest]}"
    return prints


def _squeezed(line: str) -> str:
    return "".join(line.split())
