"""Findings that the merge left apart, and that a verifier may rule to be one defect."""

from collections.abc import Iterable, Sequence

from second_opinion.findings.fields import gives_reason
from second_opinion.findings.finding_list import FindingList
from second_opinion.findings.likeness import Comparable, may_be_same
from second_opinion.findings.raised import as_finding
from second_opinion.model.finding import SEVERITIES, Ruling, Statement
from second_opinion.model.reply import Answered
from second_opinion.model.reported import Reported

_COMPARED = 100  # findings, since each is compared with every other


def lookalikes(finding_list: FindingList, names: Sequence[str]) -> set[str]:
    """Return the IDs in each pair by different seats that may be one defect, one of `names` in it."""
    findings = finding_list.open()[-_COMPARED:]
    claims = {each.id: Comparable(as_finding(each)) for each in findings}
    found = set()
    for new in (each for each in findings if each.id in names):
        for other in findings:
            by_others = set(new.raised_by).isdisjoint(other.raised_by)
            if by_others and may_be_same(claims[new.id], claims[other.id]):
                found |= {new.id, other.id}
    return found


def fold_duplicates(
    finding_list: FindingList, rulings: Iterable[tuple[Ruling, Answered[Statement]]]
) -> None:
    """Merge each pair that a ruling's `same_as` names. What blocked before still blocks."""
    merged_into: dict[str, str] = {}

    def current(name: str) -> Reported | None:
        while name in merged_into:
            name = merged_into[name]
        return finding_list.findings.get(name)

    for ruling, answer in rulings:
        first = current(ruling.id)
        second = current(ruling.same_as)
        if not first or not second or first.id == second.id:
            continue
        kept, duplicate = sorted((first, second), key=_order_of_keeping)
        if answer.loss or not gives_reason(ruling.reason) or not _can_fold(kept, duplicate):
            continue
        judgement, _ = finding_list.judgement(ruling, answer, "verifier", about=first)
        finding_list.absorb(kept.id, duplicate.id)
        finding_list.note(kept.id, judgement, f"{duplicate.id} was the same defect, and is merged")
        merged_into[duplicate.id] = kept.id


def _order_of_keeping(finding: Reported) -> tuple[object, ...]:
    """Prefer a quoted finding, then one that people already know by its ID, then the best shown."""
    return (
        finding.evidence == "none",
        not finding.raised_in,
        finding.evidence != "reproduced",
        SEVERITIES.index(finding.severity),
        int(finding.id[1:]),
    )


def _can_fold(kept: Reported, duplicate: Reported) -> bool:
    if any(each.status != "open" or each.by_code for each in (kept, duplicate)):
        return False
    if duplicate.evidence == "reproduced" and kept.evidence != "reproduced":
        return False
    # A guess with no quote must not make a quoted finding graver.
    if duplicate.evidence == "none":
        is_graver = SEVERITIES.index(duplicate.severity) < SEVERITIES.index(kept.severity)
        return not kept.older and not is_graver
    return kept.older == duplicate.older and not duplicate.raised_in
