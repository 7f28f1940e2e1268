"""What the page shows that no single result holds: who said what, and what happened over the rounds."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, get_args

from second_opinion.blind import opinions_in
from second_opinion.model.finding import SEVERITIES
from second_opinion.model.reported import Reported, Status
from second_opinion.model.result import Opinion, Result, SeatReport
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.text.escaping import inline
from second_opinion.text.parts import ROLES, identity, status


class Bar(NamedTuple):
    """One seat's call. `left` and `width` are percentages of the round."""

    label: str
    role: str
    state: str
    status: str
    left: float
    width: float


def all_findings(result: ReviewResult) -> tuple[Reported, ...]:
    return (*result.findings, *result.unsettled, *result.advisory)


def filters(result: ReviewResult) -> dict[str, list[tuple[str, int]]]:
    """The severities and statuses that occur, each with its count."""
    offered = {}
    for field, values in (("severity", SEVERITIES), ("status", get_args(Status))):
        counts = Counter(getattr(finding, field) for finding in all_findings(result))
        offered[field] = [(value, counts[value]) for value in values if counts[value]]
    return offered


def voices(reviews: Sequence[ReviewResult]) -> list[str]:
    """The matrix's columns: every seat, then whoever else raised or ruled on a finding."""
    seats = sorted({seat.label for result in reviews for seat in result.seats})
    findings = all_findings(reviews[-1])
    others = [
        label
        for each in findings
        for label in (*each.raised_by, *(said.by for said in each.rulings))
    ]
    return list(dict.fromkeys((*seats, *others)))


def absent(reviews: Sequence[ReviewResult], label: str) -> bool:
    """A seat that never answered, whose empty column must not read as dissent."""
    return {seat.status for result in reviews for seat in result.seats if seat.label == label} == {
        "failed"
    }


def stances(finding: Reported, label: str) -> list[str]:
    """Whether it raised the finding, and its last word on it."""
    rulings = [said.stance for said in finding.rulings if said.by == label]
    return ["raised"] * (label in finding.raised_by) + rulings[-1:]


def courses(reviews: Sequence[ReviewResult]) -> dict[str, dict[int, str]]:
    """By ID, then by round: how each finding stood when that round ended."""
    found: dict[str, dict[int, str]] = {}
    for result in reviews:
        for each in all_findings(result):
            state = "deadlocked" if each.deadlocked and each.status == "open" else each.status
            found.setdefault(each.id, {})[result.round] = state
    return found


def timeline(result: Result) -> list[Bar]:
    calls = list(opinions_in(result))
    total = max([result.seconds, 0.1, *(each.started + each.seconds for each in calls)])
    return [_bar(each, total) for each in calls]


def _bar(call: Opinion, total: float) -> Bar:
    role, state = "", "failed" if call.error_kind else "partial" if call.loss else "complete"
    if isinstance(call, SeatReport):
        role, state = "advisory" if call.advisory else ROLES.get(call.role or "", ""), call.status
    width = max(100 * call.seconds / total, 1)
    return Bar(
        call.label,
        role,
        state,
        status(call),
        round(min(100 * call.started / total, 100 - width), 1),
        round(width, 1),
    )


def key(rounds: Sequence[Result]) -> list[str]:
    """Who each label is, as Markdown. Empty for a blind view."""
    seats = {
        each.label: each
        for result in reversed(rounds)
        for each in opinions_in(result)
        if each.panelist
    }
    return [f"{inline(label)}: {identity(seats[label])}" for label in sorted(seats)]
