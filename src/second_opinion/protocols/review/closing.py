"""What it takes to close a finding, whether a verifier, a cross-examination or a recheck does it."""

from collections.abc import Sequence
from typing import NamedTuple

from second_opinion.findings.fields import gives_reason
from second_opinion.findings.finding_list import quoting
from second_opinion.model.finding import SEVERITIES, Place, Ruling, Severity, Statement, at_least
from second_opinion.model.reply import Answered
from second_opinion.model.reported import Judgement, Reported, Role
from second_opinion.protocols.review.grounds import bears_on, code_around
from second_opinion.protocols.review.prompts import spot
from second_opinion.protocols.review.state import ReviewState


class CheckedRuling(NamedTuple):
    """A seat's ruling, with its quote looked up."""

    judgement: Judgement
    place: Place | None
    family: str
    rated: Severity | None
    objection: str  # why it could not close the finding


def check_ruling(
    state: ReviewState, ruling: Ruling, answer: Answered[Statement], role: Role
) -> CheckedRuling:
    """Look up a ruling's quote, and work out whether it could close its finding."""
    finding = state.finding_list.findings[ruling.id]
    judgement, place = state.finding_list.judgement(ruling, answer, role)
    if ruling.stance == "fixed" and not place:
        removed = state.edits_since(finding).locate(
            ruling.file or finding.file, ruling.line, ruling.quote
        )
        if isinstance(removed, Place):
            place = removed
            judgement = quoting(judgement, place)
    objection = answer.loss or _objection(state, finding, judgement, place)
    return CheckedRuling(judgement, place, answer.family, ruling.severity, objection)


def _objection(
    state: ReviewState, finding: Reported, judgement: Judgement, place: Place | None
) -> str:
    """Return why the ruling cannot close the finding, or an empty string if it can."""
    if judgement.stance == "fixed" and not state.edits_since(finding):
        return "nothing has changed"
    if not place:
        return "its quote was not found"
    if not gives_reason(judgement.reason):
        return "it gives no reason"
    around_finding = code_around(state.listing, spot(finding))
    around_quote = f"{place.quote}\n{code_around(state.listing, spot(place))}"
    if not bears_on(finding, place.file, around_finding=around_finding, around_quote=around_quote):
        return "its quote does not bear on the finding"
    if judgement.stance == "fixed" and not state.edits_since(finding).support(finding, place):
        return "it quotes no code that changed"
    return ""


def families_needed(state: ReviewState, raised_by: int) -> int:
    """Return how many families must close a finding: those that raised it, up to the quorum."""
    return max(min(raised_by, state.inputs.min_families), 1)


def shortfall(state: ReviewState, raised_by: int, closers: Sequence[CheckedRuling]) -> str:
    """Return why these rulings are too few to close what `raised_by` families raised, if so."""
    have = len({each.family for each in closers})
    needed = families_needed(state, raised_by)
    return f"closing it takes {needed} families, and it has {have}" if have < needed else ""


def weigh_disputes(state: ReviewState, name: str, disputes: Sequence[CheckedRuling]) -> None:
    """Record and apply disputes that have no objection against them.

    The least lenient one decides. A dispute that gives another severity accepts the defect, and
    only re-rates it.
    """
    finding_list = state.finding_list
    finding = finding_list.findings[name]
    *others, deciding = sorted(disputes, key=lambda each: _leniency(each, finding), reverse=True)
    for each in others:
        finding_list.note(name, each.judgement)
    rated = deciding.rated if deciding.rated != finding.severity else None
    if not rated or not at_least(rated, finding_list.fail_on):
        backers = finding.families
        if finding_list.blocks(finding):
            backers = len(finding_list.blocking_families(finding))
        if short := shortfall(state, backers, disputes):
            finding_list.note(name, deciding.judgement, f"no effect: {short}")
            return
        if finding.evidence == "none":
            rated = None
        elif not rated and shortfall(state, finding.families, disputes):
            # Enough to lift the block, but not to reject what further families raised as a lesser fault.
            lesser = (
                each.severity
                for each in finding.positions
                if not at_least(each.severity, finding_list.fail_on)
            )
            rated = min(lesser, key=SEVERITIES.index)
    if rated:
        finding_list.note(name, deciding.judgement, f"re-rated from {finding.severity} to {rated}")
        finding_list.update(name, severity=rated)
    else:
        finding_list.note(name, deciding.judgement)
        finding_list.close(name, "rejected", deciding.judgement.reason)


def _leniency(dispute: CheckedRuling, finding: Reported) -> int:
    if dispute.rated and dispute.rated != finding.severity:
        return SEVERITIES.index(dispute.rated)
    return len(SEVERITIES)
