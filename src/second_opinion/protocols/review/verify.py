"""The one verification step, for blocking findings that rest on one family or have no quote."""

from collections.abc import Sequence

from second_opinion.findings.replies import RULINGS
from second_opinion.model.family import seat_family, seated
from second_opinion.model.finding import Ruling, Statement, at_least
from second_opinion.model.reply import Answered, Ask, Failed
from second_opinion.model.reported import Reported
from second_opinion.model.seat import Panelist
from second_opinion.prompts import Quoter, paragraphs, reviewer
from second_opinion.protocols.review import prompts
from second_opinion.protocols.review.closing import check_ruling, weigh_disputes
from second_opinion.protocols.review.prompts import wording
from second_opinion.protocols.review.state import ReviewState


def verify(state: ReviewState, names: Sequence[str]) -> None:
    """Have the chair or another family rule on the doubtful blocking findings among `names`."""
    finding_list = state.finding_list
    session = state.session
    findings = (finding_list.findings[name] for name in names)
    blocking = filter(finding_list.blocks, findings)
    doubtful = [
        each
        for each in blocking
        if each.evidence == "none" or len(finding_list.blocking_families(each)) < 2
    ]
    if not doubtful:
        return
    quote = Quoter()  # a new suffix: the findings' authors have seen the first
    head = paragraphs(
        prompts.opening(state.inputs, state.command, state.quote),
        wording("verify", threshold=finding_list.fail_on),
        wording("verify-proofs") if any(finding.proof for finding in doubtful) else "",
        reviewer.rulings_shape("confirm", "dispute", "unsure"),
    )
    work = [
        (panelist, batch)
        for panelist, findings in _assign(state, doubtful)
        for batch in state.batches(panelist, findings, head)
    ]
    asks = [
        Ask(panelist, reviewer.prompt(head, prompts.findings(batch, state.listing, quote)), RULINGS)
        for panelist, batch in work
    ]
    replies = session.run_round(session.affordable(asks))
    for (panelist, batch), reply in zip(work, replies, strict=False):
        state.further.append(("verifier", reply))
        if isinstance(reply, Answered):
            asked = {finding.id for finding in batch}
            for ruling in (ruling for ruling in reply.value.rulings if ruling.id in asked):
                _apply(state, ruling, reply, chairs=panelist == session.panel.chair)
    state.admit_asides(replies)


def _assign(state: ReviewState, findings: list[Reported]) -> list[tuple[Panelist, list[Reported]]]:
    """Choose who verifies each finding.

    The chair takes all. Otherwise as few seats as possible do, each of another family than those
    that raised its findings.
    """
    panel = state.session.panel
    failed = [reply for reply in state.replies if isinstance(reply, Failed)]
    unusable_seats = [reply.seat for reply in failed if reply.kind in ("auth", "setup", "model")]
    if panel.chair and panel.chair.seat not in unusable_seats:
        return [(panel.chair, findings)]
    answered = state.families()
    absent = {reply.label for reply in failed} - answered.keys()
    families = {
        each: answered.get(each.label) or seat_family(each.seat, seated(panel))
        for each in panel.voting
        if each.label not in absent
    }
    work = []
    while findings and families:
        options = [
            (panelist, _verifiable_by(state, family, findings))
            for panelist, family in families.items()
        ]
        panelist, able = max(options, key=lambda option: _fitness(*option))
        if not able:
            break
        work.append((panelist, able))
        taken = {finding.id for finding in able}
        findings = [finding for finding in findings if finding.id not in taken]
    return work


def _verifiable_by(state: ReviewState, family: str, findings: list[Reported]) -> list[Reported]:
    return [each for each in findings if family not in state.finding_list.blocking_families(each)]


def _fitness(panelist: Panelist, findings: list[Reported]) -> tuple[int, int]:
    """Rank a verifier by how many findings it can take, then by how many it had no part in."""
    return len(findings), sum(panelist.label not in each.raised_by for each in findings)


def _apply(
    state: ReviewState, ruling: Ruling, answer: Answered[Statement], *, chairs: bool
) -> None:
    """Record a verifier's ruling, and give it what effect it may have."""
    finding_list = state.finding_list
    name = ruling.id
    rated = ruling.severity
    finding = finding_list.findings[name]
    checked = check_ruling(state, ruling, answer, "verifier")
    if ruling.stance == "unsure":
        finding_list.note(name, checked.judgement)
    elif ruling.stance == "confirm":
        effect = ""
        if rated and rated != finding.severity and at_least(rated, finding_list.fail_on):
            effect = f"re-rated from {finding.severity} to {rated}"
            finding_list.update(name, severity=rated)
        finding_list.note(name, checked.judgement, effect)
        if checked.place and finding.evidence == "none":
            finding_list.move(name, checked.place)
            finding_list.fold(name)
    elif checked.objection:
        finding_list.note(name, checked.judgement, f"no effect: {checked.objection}")
    elif not chairs and answer.family in finding_list.blocking_families(finding):
        finding_list.note(name, checked.judgement, "no effect: the family that raised it answered")
    else:
        weigh_disputes(state, name, [checked])
