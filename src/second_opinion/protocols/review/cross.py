"""Cross-examination: each seat tests the findings that it did not raise."""

import os
from collections.abc import Mapping

from msgspec.structs import replace

from second_opinion.errors import InputError
from second_opinion.findings.replies import RULINGS
from second_opinion.model.reply import Answered, Ask, Conversation
from second_opinion.model.reported import Reported
from second_opinion.prompts import Quoter, paragraphs, reviewer
from second_opinion.protocols.review import prompts as review
from second_opinion.protocols.review.closing import Heard, hear, weigh_disputes
from second_opinion.protocols.review.conclude import conclude
from second_opinion.protocols.review.prompts import wording
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.protocols.review.state import Reply, ReviewState


def cross(case: ReviewState, conversations: Mapping[str, Conversation]) -> ReviewResult:
    # The target is kept with the run, but a finding can be in a file outside it.
    if stale := [each for each in case.docket.open() if each.excerpt != case.excerpt(each)]:
        raise InputError(
            f"{stale[0].file} has changed since {stale[0].id} was raised there. Run `so recheck` first."
        )
    case.replies += examine(case, conversations)
    return conclude(case, "cross")


def examine(case: ReviewState, conversations: Mapping[str, Conversation]) -> list[Reply]:
    docket, session, quote = case.docket, case.session, Quoter()
    head = paragraphs(
        wording("cross"), reviewer.rulings_shape("confirm", "dispute", "unsure"), wording("rules")
    )
    asks, asked = [], []
    for who in (each for each in session.panel.voting if each.label in conversations):
        pool = sorted(
            (each for each in docket.open() if who.label not in each.raised_by),
            key=lambda _: os.urandom(8),
        )
        for batch in case.batches(who, pool, head):
            prompt = reviewer.prompt(head, review.findings(batch, case.listing, quote))
            after = conversations[who.label]
            if (
                case.space(who, prompt.text, *(turn.prompt + turn.reply for turn in after.turns))
                < 0
            ):
                after = replace(after, turns=())
            asks.append(Ask(who, prompt, RULINGS, after))
            asked.append({finding.id for finding in batch})
    if not asks:
        session.notices.append(
            "No cross-examination was needed: no seat has an open finding that it did not raise."
        )
    replies = session.run_round(session.affordable(asks))
    heard: dict[str, list[Heard]] = {}
    for names, reply in zip(asked, replies, strict=False):
        if isinstance(reply, Answered):
            for ruling in (ruling for ruling in reply.value.rulings if ruling.id in names):
                heard.setdefault(ruling.id, []).append(hear(case, ruling, reply, "cross"))
    for name, rulings in heard.items():
        _settle(case, docket.findings[name], rulings, sum(name in names for names in asked))
    case.take_asides(replies)
    return list(replies)


def _settle(case: ReviewState, finding: Reported, heard: list[Heard], asked: int) -> None:
    docket, name = case.docket, finding.id
    heard = list(map(_marked, heard))
    disputes = [each for each in heard if each.said.stance == "dispute" and not each.objection]
    # Each seat's last word counts, from any round. Only disputes from all who were asked overrule the verifier.
    words = (*finding.rulings, *(each.said for each in heard))
    stances = {said.by: said.stance for said in words if said.role == "cross" and not said.effect}
    verified = (
        any(said.role == "verifier" and said.stance == "confirm" for said in words)
        and len(disputes) < asked
    )
    upheld = (
        verified
        or "confirm" in stances.values()
        or finding.families > 1
        or finding.evidence == "reproduced"
    )
    deciding = [] if upheld else disputes
    for each in heard:
        if each not in deciding:
            docket.note(name, each.said)
    docket.update(name, better_tested=True)
    if deciding:
        weigh_disputes(case, name, deciding)
    elif finding.evidence == "none" and (
        shown := [h.place for h in heard if h.place and h.said.stance == "confirm"]
    ):
        docket.move(name, shown[0])


def _marked(heard: Heard) -> Heard:
    if heard.said.stance == "dispute" and heard.objection:
        return heard._replace(said=replace(heard.said, effect=f"no effect: {heard.objection}"))
    return heard
