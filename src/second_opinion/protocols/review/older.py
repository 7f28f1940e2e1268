"""What it takes to mark a finding as older than the change, so that it does not block."""

from collections.abc import Sequence

from second_opinion.model.reported import Reported
from second_opinion.protocols.review.closing import CheckedRuling, shortfall
from second_opinion.protocols.review.state import ReviewState


def is_outside_change(state: ReviewState, finding: Reported) -> bool:
    """Say whether the change neither wrote the finding's lines nor removed any beside them."""
    if finding.evidence == "none" or finding.side == "old":
        return False
    last = max(finding.end_line, finding.line)
    for file in state.inputs.target.files:
        if file.path != finding.file:
            continue
        for row in (row for hunk in file.hunks for row in hunk.rows()):
            if row.mark == "+" and finding.line <= row.new <= last:
                return False
            if row.mark == "-" and finding.line <= row.new <= last + 1:
                return False
    return True


def objection_to_older(state: ReviewState, finding: Reported, *, saw_whole_change: bool) -> str:
    """Return why no ruling can make the finding older, or an empty string if one can."""
    if finding.evidence == "none":
        return "the finding has no place"
    if not is_outside_change(state, finding):
        return "the change touches these lines"
    runs = finding.proof.runs if finding.proof and finding.proof.reproduced else ()
    if any(run.tree == "base" and run.passed for run in runs):
        return "its script passes without the change"
    if not saw_whole_change:
        return "the change was too large to show whole"
    return ""


def weigh_older(
    state: ReviewState, name: str, rulings: Sequence[CheckedRuling], *, opposed: bool
) -> None:
    """Record `older` rulings that have no objection, and apply them if they would close it."""
    finding_list = state.finding_list
    backers = len(finding_list.blocking_families(finding_list.findings[name]))
    objection = shortfall(state, backers, rulings)
    if opposed:
        objection = "another verifier holds that the change causes it"
    effect = f"no effect: {objection}" if objection else ""
    for each in rulings:
        finding_list.note(name, each.judgement, effect)
    if not objection:
        finding_list.update(name, older=True)


def reopen_touched(state: ReviewState) -> list[str]:
    """Take the mark from older findings whose lines the change now touches, and return their IDs."""
    finding_list = state.finding_list
    older = (each for each in finding_list.open() if each.older)
    names = [each.id for each in older if not is_outside_change(state, each)]
    for name in names:
        finding_list.update(name, older=False)
    return names
