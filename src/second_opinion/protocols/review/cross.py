"""Cross-examination: each seat tests the findings that it did not raise."""

import os
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from second_opinion.errors import InputError
from second_opinion.findings.replies import RULINGS
from second_opinion.model.finding import Statement
from second_opinion.model.reply import Answered, Ask, Conversation
from second_opinion.model.reported import Judgement, Reported
from second_opinion.prompts import Quoter, paragraphs, reviewer
from second_opinion.protocols.review import prompts
from second_opinion.protocols.review.change import show_change
from second_opinion.protocols.review.closing import CheckedRuling, check_ruling, weigh_disputes
from second_opinion.protocols.review.conclude import conclude
from second_opinion.protocols.review.prompts import wording
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.protocols.review.state import Reply, ReviewState


def cross(state: ReviewState) -> ReviewResult:
    """Cross-examine a finished review, as a round of its own."""
    # The target is kept with the run, but a finding can be in a file outside it.
    if stale := [each for each in state.finding_list.open() if each.excerpt != state.excerpt(each)]:
        raise InputError(
            f"{stale[0].file} has changed since {stale[0].id} was raised there. Run `so recheck` first."
        )
    state.replies += examine(state, state.conversations())
    return conclude(state, "cross")


def examine(state: ReviewState, conversations: Mapping[str, Conversation]) -> list[Reply]:
    """Put each open finding to the seats that did not raise it, and apply their rulings."""
    session = state.session
    asks, asked = _asks(state, conversations)
    if not asks:
        session.notices.append(
            "No cross-examination was needed: no seat has an open finding that it did not raise."
        )
    replies = session.run_round(session.affordable(asks))
    by_finding: dict[str, list[CheckedRuling]] = {}
    for names, reply in zip(asked, replies, strict=False):
        if not isinstance(reply, Answered):
            continue
        for ruling in reply.value.rulings:
            if ruling.id in names:
                checked = check_ruling(state, ruling, reply, "cross")
                by_finding.setdefault(ruling.id, []).append(_with_effect(checked))
    for name, rulings in by_finding.items():
        seats_asked = sum(name in names for names in asked)
        _settle(state, state.finding_list.findings[name], rulings, seats_asked)
    state.admit_asides(replies)
    return list(replies)


def _asks(
    state: ReviewState, conversations: Mapping[str, Conversation]
) -> tuple[list[Ask[Statement]], list[set[str]]]:
    """Return the asks, and for each the IDs of the findings in it."""
    quote = Quoter()
    head = paragraphs(
        wording("cross"),
        reviewer.rulings_shape("confirm", "dispute", "unsure"),
        prompts.asides(),
        wording("rules"),
    )
    asks = []
    asked = []
    for panelist in state.session.panel.voting:
        if panelist.label not in conversations:
            continue
        others = [
            each for each in state.finding_list.open() if panelist.label not in each.raised_by
        ]
        others.sort(key=lambda _: os.urandom(8))  # so that the order gives no rank away
        own = prompts.others(state.finding_list.open(), others, quote)
        for batch in state.batches(panelist, others, paragraphs(head, own)):
            text = paragraphs(head, prompts.findings(batch, state.listing, quote), own)
            conversation = conversations[panelist.label]
            replayed = (turn.prompt + turn.reply for turn in conversation.turns)
            if state.space(panelist, text, *replayed) < 0:
                conversation = replace(conversation, turns=())
            if not conversation.turns:  # otherwise they hold the change
                change = show_change(state, batch, state.space(panelist, text))
                text = paragraphs(change.text, text)
            asks.append(Ask(panelist, reviewer.prompt(text), RULINGS, conversation))
            asked.append({finding.id for finding in batch})
    return asks, asked


def _settle(
    state: ReviewState, finding: Reported, rulings: list[CheckedRuling], seats_asked: int
) -> None:
    """Record the rulings on one finding, and apply the disputes unless something upholds it."""
    finding_list = state.finding_list
    disputes = [
        each for each in rulings if each.judgement.stance == "dispute" and not each.objection
    ]
    judgements = (*finding.rulings, *(each.judgement for each in rulings))
    if _is_upheld(finding, judgements, all_dispute=len(disputes) >= seats_asked):
        disputes = []
    for each in rulings:
        if each not in disputes:
            finding_list.note(finding.id, each.judgement)
    finding_list.update(finding.id, better_tested=True)
    if disputes:
        weigh_disputes(state, finding.id, disputes)
        return
    places = [each.place for each in rulings if each.place and each.judgement.stance == "confirm"]
    if places and finding.evidence == "none":
        finding_list.move(finding.id, places[0])


def _is_upheld(finding: Reported, judgements: Sequence[Judgement], *, all_dispute: bool) -> bool:
    """Say whether the finding has support that disputes cannot overrule.

    Each seat's last stance counts, from any round. Only disputes from all who were asked overrule
    the verifier.
    """
    if finding.families > 1 or finding.evidence == "reproduced":
        return True
    stances = {
        each.by: each.stance for each in judgements if each.role == "cross" and not each.effect
    }
    if "confirm" in stances.values():
        return True
    verified = any(each.role == "verifier" and each.stance == "confirm" for each in judgements)
    return verified and not all_dispute


def _with_effect(ruling: CheckedRuling) -> CheckedRuling:
    """Mark a dispute that has an objection against it as having no effect."""
    if ruling.judgement.stance == "dispute" and ruling.objection:
        judgement = replace(ruling.judgement, effect=f"no effect: {ruling.objection}")
        return ruling._replace(judgement=judgement)
    return ruling
