"""The one verification step, for blocking findings that rest on one family or have no quote."""

from collections.abc import Sequence

from second_opinion.findings.replies import RULINGS
from second_opinion.model.family import seat_family, seated
from second_opinion.model.finding import Ruling, Statement, at_least
from second_opinion.model.reply import Answered, Ask, Failed
from second_opinion.model.reported import Reported
from second_opinion.model.seat import Panelist
from second_opinion.prompts import Quoter, paragraphs, reviewer
from second_opinion.protocols.review import prompts as review
from second_opinion.protocols.review.closing import hear, weigh_disputes
from second_opinion.protocols.review.prompts import wording
from second_opinion.protocols.review.state import ReviewState


def verify(case: ReviewState, names: Sequence[str]) -> None:
    docket, session = case.docket, case.session
    blocking = [finding for name in names if docket.blocks(finding := docket.findings[name])]
    doubtful = [
        each
        for each in blocking
        if each.evidence == "none" or len(docket.blocking_families(each)) < 2
    ]
    if not doubtful:
        return
    quote = Quoter()  # a new suffix: the findings' authors have seen the first
    head = paragraphs(
        review.opening(case.basis, case.command, case.quote),
        wording("verify", threshold=docket.fail_on),
        wording("verify-proofs") if any(finding.proof for finding in doubtful) else "",
        reviewer.rulings_shape("confirm", "dispute", "unsure"),
    )
    work = [
        (who, batch)
        for who, findings in _assign(case, doubtful)
        for batch in case.batches(who, findings, head)
    ]
    asks = [
        Ask(who, reviewer.prompt(head, review.findings(batch, case.listing, quote)), RULINGS)
        for who, batch in work
    ]
    replies = session.run_round(session.affordable(asks))
    for (who, batch), reply in zip(work, replies, strict=False):
        case.further.append(("verifier", reply))
        if isinstance(reply, Answered):
            asked = {finding.id for finding in batch}
            for ruling in (ruling for ruling in reply.value.rulings if ruling.id in asked):
                _apply(case, ruling, reply, chairs=who == session.panel.chair)
    case.take_asides(replies)


def _assign(case: ReviewState, findings: list[Reported]) -> list[tuple[Panelist, list[Reported]]]:
    """The chair takes all. Else one seat does, unless none is of another family than every finding's."""
    panel = case.session.panel
    failed = [reply for reply in case.replies if isinstance(reply, Failed)]
    if panel.chair and not any(
        r.seat == panel.chair.seat and r.kind in ("auth", "setup", "model") for r in failed
    ):
        return [(panel.chair, findings)]
    answered, absent = case.families(), {reply.label for reply in failed} - case.families().keys()
    seats = [
        (p, answered.get(p.label) or seat_family(p.seat, seated(panel)))
        for p in panel.voting
        if p.label not in absent
    ]
    work = []
    while findings and seats:
        options = [
            (who, [each for each in findings if family not in case.docket.blocking_families(each)])
            for who, family in seats
        ]
        who, able = max(
            options,
            key=lambda pair: (len(pair[1]), sum(pair[0].label not in f.raised_by for f in pair[1])),
        )
        if not able:
            break
        work.append((who, able))
        taken = {finding.id for finding in able}
        findings = [finding for finding in findings if finding.id not in taken]
    return work


def _apply(case: ReviewState, ruling: Ruling, answer: Answered[Statement], *, chairs: bool) -> None:
    docket, name, rated = case.docket, ruling.id, ruling.severity
    finding = docket.findings[name]
    heard = hear(case, ruling, answer, "verifier")
    said, place = heard.said, heard.place
    if ruling.stance == "unsure":
        docket.note(name, said)
    elif ruling.stance == "confirm":
        rerated = bool(rated and rated != finding.severity and at_least(rated, docket.fail_on))
        docket.note(name, said, f"re-rated from {finding.severity} to {rated}" if rerated else "")
        docket.update(name, severity=rated if rerated else finding.severity)
        if place and finding.evidence == "none":
            docket.move(name, place)
            docket.fold(name)
    elif heard.objection:
        docket.note(name, said, f"no effect: {heard.objection}")
    elif not chairs and answer.family in docket.blocking_families(finding):
        docket.note(name, said, "no effect: the family that raised it answered")
    else:
        weigh_disputes(case, name, [heard])
