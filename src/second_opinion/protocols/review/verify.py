"""The one verification step.

It takes the blocking findings that rest on one family, have no quote or lie outside the change,
and the findings that may be duplicates.
"""

from collections.abc import Sequence
from typing import NamedTuple

from second_opinion.findings.replies import VERIFICATION, VERIFIER_STANCES
from second_opinion.model.family import seat_family, seated
from second_opinion.model.finding import Ruling, Statement, at_least
from second_opinion.model.reply import Answered, Ask, Failed
from second_opinion.model.reported import Reported
from second_opinion.model.seat import Panelist
from second_opinion.prompts import Quoter, paragraphs, reviewer
from second_opinion.protocols.review import decisions, prompts
from second_opinion.protocols.review.change import show_change
from second_opinion.protocols.review.closing import (
    CheckedRuling,
    check_ruling,
    families_needed,
    weigh_disputes,
)
from second_opinion.protocols.review.duplicates import fold_duplicates, lookalikes
from second_opinion.protocols.review.older import (
    is_outside_change,
    objection_to_older,
    reopen_touched,
    weigh_older,
)
from second_opinion.protocols.review.prompts import wording
from second_opinion.protocols.review.state import ReviewState

Work = list[tuple[Panelist, list[Reported]]]


class _Heard(NamedTuple):
    """A verifier's ruling, and what it rests on."""

    ruling: Ruling
    answer: Answered[Statement]
    asked: bool  # it was given the finding to judge, and not only to compare
    chairs: bool
    saw_whole_change: bool


def verify(state: ReviewState, names: Sequence[str]) -> None:
    """Have the chair or another family rule on what is doubtful among the findings `names`."""
    finding_list = state.finding_list
    names = list(dict.fromkeys((*names, *reopen_touched(state))))
    findings = (finding_list.findings[name] for name in names)
    doubtful = [each for each in findings if is_doubtful(state, each)]
    alike = lookalikes(finding_list, names)
    work = _assign(state, doubtful)
    if alike and not work:
        work = [(panelist, []) for panelist in list(_verifiers(state))[:1]]
    if not work:
        return
    first_reply = len(state.further)
    heard = _ask(state, work, alike)
    heard += _ask(state, _seconders(state, heard), set())
    judged = [each for each in heard if each.asked]
    disputed = {each.ruling.id for each in judged if each.ruling.stance == "dispute"}
    standing = {each.id for each in finding_list.open()} - disputed
    for name in dict.fromkeys(each.ruling.id for each in judged):
        _settle(state, name, [each for each in judged if each.ruling.id == name], standing)
    same = [(each.ruling, each.answer) for each in heard if each.ruling.same_as]
    fold_duplicates(finding_list, same)
    decisions.fold_restated(finding_list, [each for each in same if each[0].id in names])
    state.admit_asides(reply for _, reply in state.further[first_reply:])


def is_doubtful(state: ReviewState, finding: Reported) -> bool:
    finding_list = state.finding_list
    if not finding_list.blocks(finding):
        return False
    return (
        finding.evidence == "none"
        or finding_list.is_placed_by_line(finding.id)
        or len(finding_list.blocking_families(finding)) < 2
        or _any_seat_can_tell(state, finding)
    )


def _any_seat_can_tell(state: ReviewState, finding: Reported) -> bool:
    """Say whether the finding may be older than the change, or a decided one reworded."""
    restates = decisions.may_restate(state.finding_list, finding)
    return bool(restates) or is_outside_change(state, finding)


def _ask(state: ReviewState, work: Work, alike: set[str]) -> list[_Heard]:
    """Put the findings to their verifiers, and return the rulings."""
    if not work:
        return []
    session = state.session
    quote = Quoter()  # a new suffix: the findings' authors have seen the first
    opening = prompts.opening(state.inputs, state.command, state.quote)
    task = _task(state, [finding for _, findings in work for finding in findings])
    open_findings = state.finding_list.open()
    calls = []
    for panelist, findings in work:
        reserved = prompts.others(open_findings, (), quote, detailed=alike)
        batches = state.batches(panelist, findings, paragraphs(opening, task, reserved))
        for batch in batches or [()]:
            shown = prompts.findings(batch, state.listing, quote)
            others = prompts.others(open_findings, batch, quote, detailed=alike)
            # Lookalikes alone are told apart by their words and quotes.
            space = state.space(panelist, opening, task, shown, others) if batch else 0
            change = show_change(state, batch, space)
            prompt = reviewer.prompt(opening, change.text, task, shown, others)
            calls.append((Ask(panelist, prompt, VERIFICATION), batch, change.whole))
    replies = session.run_round(session.affordable([ask for ask, _, _ in calls]))
    heard = []
    for (ask, batch, whole), reply in zip(calls, replies, strict=False):
        state.further.append(("verifier", reply))
        if isinstance(reply, Answered):
            asked = {finding.id for finding in batch}
            chairs = ask.panelist == session.panel.chair
            for ruling in reply.value.rulings:
                heard.append(_Heard(ruling, reply, ruling.id in asked, chairs, whole))
    return heard


def _task(state: ReviewState, findings: Sequence[Reported]) -> str:
    return paragraphs(
        wording("verify", threshold=state.finding_list.fail_on) if findings else "",
        wording("verify-proofs") if any(finding.proof for finding in findings) else "",
        wording("same"),
        reviewer.rulings_shape(*VERIFIER_STANCES, merges=True),
        prompts.asides() if findings else "",
        decisions.shown(state),
    )


def _verifiers(state: ReviewState) -> dict[Panelist, str]:
    """Map each seat that can still be asked to its family, the chair first."""
    panel = state.session.panel
    failed = [reply for reply in state.replies if isinstance(reply, Failed)]
    unusable_seats = [reply.seat for reply in failed if reply.kind in ("auth", "setup", "model")]
    answered = state.families()
    absent = {reply.label for reply in failed} - answered.keys()
    able = [each for each in panel.voting if each.label not in absent]
    if panel.chair and panel.chair.seat not in unusable_seats:
        able.insert(0, panel.chair)
    return {
        each: answered.get(each.label) or seat_family(each.seat, seated(panel)) for each in able
    }


def _assign(state: ReviewState, findings: list[Reported]) -> Work:
    """Choose who verifies each finding.

    The chair takes all. Otherwise as few seats as possible do, each of another family than those
    that raised its findings. If there is none, any seat can still say whether a finding is older.
    """
    families = _verifiers(state)
    chair = state.session.panel.chair
    if not findings or not families:
        return []
    if chair and chair in families:
        return [(chair, findings)]
    work: dict[Panelist, list[Reported]] = {}
    while findings:
        options = [
            (panelist, _verifiable_by(state, family, findings))
            for panelist, family in families.items()
        ]
        panelist, able = max(options, key=lambda option: _fitness(*option))
        if not able:
            break
        work[panelist] = able
        taken = {finding.id for finding in able}
        findings = [finding for finding in findings if finding.id not in taken]
    if outside := [finding for finding in findings if _any_seat_can_tell(state, finding)]:
        work.setdefault(next(iter(work or families)), []).extend(outside)
    return list(work.items())


def _verifiable_by(state: ReviewState, family: str, findings: list[Reported]) -> list[Reported]:
    return [each for each in findings if family not in state.finding_list.blocking_families(each)]


def _fitness(panelist: Panelist, findings: list[Reported]) -> tuple[int, int]:
    """Rank a verifier by how many findings it can take, then by how many it had no part in."""
    return len(findings), sum(panelist.label not in each.raised_by for each in findings)


def _seconders(state: ReviewState, heard: Sequence[_Heard]) -> Work:
    """Choose further families for each `older` ruling that is too few by itself."""
    finding_list = state.finding_list
    work: dict[Panelist, list[Reported]] = {}
    for each in heard:
        if not each.asked or each.ruling.stance != "older" or _check(state, each).objection:
            continue
        finding = finding_list.findings[each.ruling.id]
        missing = families_needed(state, len(finding_list.blocking_families(finding))) - 1
        by_family: dict[str, Panelist] = {}
        for panelist, family in _verifiers(state).items():
            if family != each.answer.family:
                by_family.setdefault(family, panelist)
        unbiased_first = sorted(by_family.values(), key=lambda one: one.label in finding.raised_by)
        for panelist in unbiased_first[:missing]:
            work.setdefault(panelist, []).append(finding)
    return list(work.items())


def _check(state: ReviewState, heard: _Heard) -> CheckedRuling:
    """Look up a ruling's quote, and work out whether it could lift the block."""
    ruling = heard.ruling
    finding = state.finding_list.findings[ruling.id]
    checked = check_ruling(state, ruling, heard.answer, "verifier")
    if checked.objection:
        return checked
    if ruling.stance == "older":
        whole = heard.saw_whole_change
        return checked._replace(
            objection=objection_to_older(state, finding, saw_whole_change=whole)
        )
    if not heard.chairs and heard.answer.family in state.finding_list.blocking_families(finding):
        return checked._replace(objection="the family that raised it answered")
    return checked


def _settle(state: ReviewState, name: str, heard: Sequence[_Heard], standing: set[str]) -> None:
    """Record the verifiers' rulings on one finding, and give them what effect they may have.

    `standing` has the IDs of the open findings that nobody disputes.
    """
    finding_list = state.finding_list
    severity = finding_list.findings[name].severity
    older = []
    disputes = []
    for each, checked in [(each, _check(state, each)) for each in heard]:
        stance = each.ruling.stance
        if stance == "unsure":
            finding_list.note(name, checked.judgement)
        elif stance == "confirm":
            _confirm(state, name, checked)
        elif checked.objection:
            finding_list.note(name, checked.judgement, f"no effect: {checked.objection}")
        elif stance == "older":
            older.append(checked)
        elif each.ruling.same_as in standing and checked.rated in (None, severity):
            # Being a duplicate is no ground for rejecting a claim, which the merge will keep.
            finding_list.note(name, checked.judgement, "no effect: it names a duplicate")
        else:
            disputes.append(checked)
    if older:
        opposed = any(each.ruling.stance == "confirm" for each in heard)
        weigh_older(state, name, older, opposed=opposed)
    if disputes:
        weigh_disputes(state, name, disputes)


def _confirm(state: ReviewState, name: str, checked: CheckedRuling) -> None:
    finding_list = state.finding_list
    finding = finding_list.findings[name]
    rated = checked.rated
    effect = ""
    if rated and rated != finding.severity and at_least(rated, finding_list.fail_on):
        effect = f"re-rated from {finding.severity} to {rated}"
        finding_list.update(name, severity=rated)
    finding_list.note(name, checked.judgement, effect)
    if checked.place and finding.evidence == "none":
        finding_list.move(name, checked.place)
        finding_list.fold(name)
    elif checked.place and finding_list.is_placed_by_line(name):
        finding_list.move(name, checked.place)
