"""What it takes to close a finding, whether a verifier, a cross-examination or a recheck does it."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from second_opinion.findings.fields import says_nothing
from second_opinion.model.finding import SEVERITIES, Place, Ruling, Severity, Statement, at_least
from second_opinion.model.reply import Answered
from second_opinion.model.reported import Judgement, Reported, Role
from second_opinion.prompts.listing import Spot
from second_opinion.protocols.review.grounds import bears_on
from second_opinion.protocols.review.prompts import spot
from second_opinion.protocols.review.state import ReviewState

_REACH = 40


class Heard(NamedTuple):
    """A seat's ruling, with its quote looked up."""

    said: Judgement
    place: Place | None
    family: str
    rated: Severity | None
    objection: str  # why it could not close the finding


def hear(case: ReviewState, ruling: Ruling, answer: Answered[Statement], role: Role) -> Heard:
    finding = case.docket.findings[ruling.id]
    said, place = case.docket.judgement(ruling, answer, role)
    if ruling.stance == "fixed" and not place:
        removed = case.edits_since(finding).locate(
            ruling.file or finding.file, ruling.line, ruling.quote
        )
        if isinstance(removed, Place):
            said, place = (
                replace(said, file=removed.file, line=removed.line, quote=removed.quote),
                removed,
            )
    return Heard(
        said,
        place,
        answer.family,
        ruling.severity,
        answer.loss or _objection(case, finding, said, place),
    )


def _objection(case: ReviewState, finding: Reported, said: Judgement, place: Place | None) -> str:
    if said.stance == "fixed" and not case.has_changed(finding):
        return "nothing has changed"
    if not place:
        return "its quote was not found"
    if says_nothing(said.reason) or not any(map(str.isalnum, said.reason)):
        return "it gives no reason"
    around_finding = _code(case, spot(finding))
    around_quote = (
        f"{place.quote}\n{_code(case, Spot(place.file, place.line, place.end_line, place.side))}"
    )
    if not bears_on(finding, place.file, around_finding=around_finding, around_quote=around_quote):
        return "its quote does not bear on the finding"
    if said.stance == "fixed" and not case.edits_since(finding).support(finding, place):
        return "it quotes no code that changed"
    return ""


def _code(case: ReviewState, where: Spot) -> str:
    return "\n".join(row.partition("|")[2] for row in case.listing.around(where, _REACH))


def families_needed(case: ReviewState, raised_by: int) -> int:
    """As many families as raised it, up to the quorum."""
    return max(min(raised_by, case.basis.min_families), 1)


def shortfall(case: ReviewState, raised_by: int, closers: Sequence[Heard]) -> str:
    """Why these rulings are too few to close what `raised_by` families raised, if they are."""
    have, needed = len({each.family for each in closers}), families_needed(case, raised_by)
    return f"closing it takes {needed} families, and it has {have}" if have < needed else ""


def weigh_disputes(case: ReviewState, name: str, disputes: Sequence[Heard]) -> None:
    """Record and apply disputes that have no objection against them. The one that leaves most standing decides.

    A dispute that gives another severity accepts the defect, and only re-rates it.
    """
    docket, finding = case.docket, case.docket.findings[name]
    *others, deciding = sorted(disputes, key=lambda each: _leniency(each, finding), reverse=True)
    for each in others:
        docket.note(name, each.said)
    rated = deciding.rated if deciding.rated != finding.severity else None
    if not rated or not at_least(rated, docket.fail_on):
        backers = (
            len(docket.blocking_families(finding)) if docket.blocks(finding) else finding.families
        )
        if short := shortfall(case, backers, disputes):
            docket.note(name, deciding.said, f"no effect: {short}")
            return
        if finding.evidence == "none":
            rated = None
        elif not rated and shortfall(case, finding.families, disputes):
            # Enough to lift the block, but not to reject what further families raised as a lesser fault.
            lesser = (
                each.severity
                for each in finding.positions
                if not at_least(each.severity, docket.fail_on)
            )
            rated = min(lesser, key=SEVERITIES.index)
    if rated:
        docket.note(name, deciding.said, f"re-rated from {finding.severity} to {rated}")
        docket.update(name, severity=rated)
    else:
        docket.note(name, deciding.said)
        docket.close(name, "rejected", deciding.said.reason)


def _leniency(dispute: Heard, finding: Reported) -> int:
    return (
        SEVERITIES.index(dispute.rated)
        if dispute.rated and dispute.rated != finding.severity
        else len(SEVERITIES)
    )
