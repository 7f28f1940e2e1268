"""Cross-examination: each seat tests the findings that it did not raise."""

import os
from collections.abc import Mapping

from msgspec.structs import replace

from second_opinion.findings.replies import RULINGS
from second_opinion.model.finding import Place
from second_opinion.model.reply import Answered, Ask, Conversation
from second_opinion.model.review import Judgement, Reported, ReviewResult
from second_opinion.prompts import Quoter, paragraphs, review, wording
from second_opinion.protocols.case import Case, Reply
from second_opinion.protocols.conclude import conclude


def cross(case: Case, conversations: Mapping[str, Conversation]) -> ReviewResult:
    case.replies += examine(case, conversations)
    return conclude(case, "cross")


def examine(case: Case, conversations: Mapping[str, Conversation]) -> list[Reply]:
    docket, session, quote = case.docket, case.session, Quoter()
    head = paragraphs(wording("cross"), review.rulings_shape("confirm", "dispute", "unsure"), wording("rules"))
    asks, asked = [], []
    for who in (each for each in session.panel.voting if each.label in conversations):
        pool = sorted((each for each in docket.open() if who.label not in each.raised_by), key=lambda _: os.urandom(8))
        for batch in case.batches(who, pool, head):
            prompt = review.prompt(head, review.findings(batch, case.listing, quote))
            after = conversations[who.label]
            if case.space(who, prompt.text, *(turn.prompt + turn.reply for turn in after.turns)) < 0:
                after = replace(after, turns=())
            asks.append(Ask(who, prompt, RULINGS, after))
            asked.append({finding.id for finding in batch})
    if not asks:
        session.notices.append("No cross-examination was needed: no seat has an open finding that it did not raise.")
    replies = session.run_round(session.affordable(asks))
    heard: dict[str, list[tuple[Judgement, Place | None]]] = {}
    for names, reply in zip(asked, replies, strict=False):
        if isinstance(reply, Answered):
            for ruling in (ruling for ruling in reply.value.rulings if ruling.id in names):
                said, place = docket.judgement(ruling, reply, "cross")
                if said.stance == "dispute" and (reply.loss or not place):
                    said, place = replace(said, effect=f"no effect: {reply.loss or 'its quote was not found'}"), None
                heard.setdefault(ruling.id, []).append((said, place))
    for name, rulings in heard.items():
        _settle(case, docket.findings[name], rulings)
    case.take_asides(replies)
    return list(replies)


def _settle(case: Case, finding: Reported, rulings: list[tuple[Judgement, Place | None]]) -> None:
    docket = case.docket
    for said, _ in rulings:
        docket.note(finding.id, said)
    confirmed = [place for said, place in rulings if said.stance == "confirm"]
    disputes = [said for said, place in rulings if said.stance == "dispute" and place]
    if disputes and finding.families < 2 and not confirmed and finding.evidence != "reproduced":
        docket.close(finding.id, "rejected", disputes[0].reason)
        return
    docket.update(finding.id, better_tested=True)
    if finding.evidence == "none" and (place := next(filter(None, confirmed), None)):
        docket.move(finding.id, place)
