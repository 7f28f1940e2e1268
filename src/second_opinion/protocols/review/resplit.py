"""Sends a share again in smaller prompts when its seat finds it too long, and joins the replies."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

from msgspec.structs import replace

from second_opinion.model.finding import Statement
from second_opinion.model.reply import Answered, Ask, Failed
from second_opinion.prompts import paragraphs
from second_opinion.prompts.pieces import Piece, cut, pack
from second_opinion.protocols.review.prompts import wording
from second_opinion.protocols.review.state import Reply, ReviewState, Share

_LEAST_SPACE = 1000


class _Sent(NamedTuple):
    pieces: Sequence[Piece]
    ask: Ask[Statement]
    reply: Reply


def resplit(state: ReviewState, shares: Sequence[Share], replies: Iterable[Reply]) -> list[Reply]:
    """Return one reply for each share, as if its seat had had room for it."""
    sent = [
        [_Sent([state.pieces[index] for index in share.pieces], share.ask(), reply)]
        for share, reply in zip(shares, replies, strict=True)
    ]
    while True:
        refused = [
            (calls, call, parts)
            for calls in sent
            for call in calls
            if (parts := _smaller(state, call))
        ]
        again = [ask for _, _, parts in refused for _, ask in parts]
        if not again:
            break
        answers = list(state.session.run_round(state.session.affordable(again, reserve=1)))
        is_last = len(answers) < len(again)
        for calls, call, parts in refused:
            own = answers[: len(parts)]
            answers = answers[len(parts) :]
            calls += [_Sent(*part, reply) for part, reply in zip(parts, own, strict=False)]
            if len(own) == len(parts):
                calls.remove(call)
        if is_last:
            break
    return [_joined(state, calls) for calls in sent]


def _smaller(state: ReviewState, call: _Sent) -> list[tuple[list[Piece], Ask[Statement]]]:
    """Split a call that was too long to fit the room that its seat is now known to have."""
    if not (isinstance(call.reply, Failed) and call.reply.kind == "context" and call.pieces):
        return []
    body = paragraphs(*(piece.text for piece in call.pieces))
    head, found, tail = call.ask.prompt.text.partition(body)
    remark = wording("resplit")
    if remark not in tail:
        tail = f"\n\n{remark}{tail}"
    space = state.space(call.ask.panelist, head, tail)
    if not found or not _LEAST_SPACE <= space < len(body.encode()):
        return []
    pieces = [smaller for piece in call.pieces for smaller in cut(piece, space)]
    runs = pack((piece.size for piece in pieces), space)
    if len(runs) < 2:
        return []
    parts = []
    for run in runs:
        own = pieces[run.start : run.stop]
        text = head + paragraphs(*(piece.text for piece in own)) + tail
        parts.append((own, replace(call.ask, prompt=replace(call.ask.prompt, text=text))))
    return parts


def _joined(state: ReviewState, calls: Sequence[_Sent]) -> Reply:
    """Keep every finding, and cover a file only if every call that held some of it did."""
    if len(calls) == 1:
        return calls[0].reply
    answers = [call.reply for call in calls if isinstance(call.reply, Answered)]
    usage = reduce(add, (call.reply.usage for call in calls))
    if not answers:
        return replace(calls[0].reply, usage=usage)
    losses = [answer.loss for answer in answers]
    if len({answer.family for answer in answers}) > 1:
        losses.append("its parts were answered by different families")
    named: list[str] = []
    cited: set[str] = set()
    skipped: set[str] = set()
    for call in calls:
        if isinstance(call.reply, Failed):
            losses.append(f"a part of its prompt failed ({call.reply.kind})")
            continue
        claims = state.finding_list.claims_of(call.reply)
        own = {claim.place.file for claim in claims if claim.place}
        if claims and not own:
            losses.append("none of a part's findings quoted real code")
        names = state.files_named(call.reply)
        skipped |= {piece.file for piece in call.pieces} - own - set(names)
        named += names
        cited |= own
    if skipped & cited:  # a finding would stand for the whole file
        losses.append("it passed over a part of a file")
    statements = [answer.value for answer in answers]
    statement = Statement(
        reviewed=tuple(name for name in dict.fromkeys(named) if name not in skipped),
        strengths=tuple(text for each in statements for text in each.strengths),
        findings=tuple(finding for each in statements for finding in each.findings),
        rulings=tuple(ruling for each in statements for ruling in each.rulings),
        could_not_review=max((each.could_not_review for each in statements), key=len),
    )
    started = min(answer.started for answer in answers)
    return replace(
        answers[0],
        text="\n".join(answer.text for answer in answers),
        value=statement,
        loss=next(filter(None, losses), ""),
        usage=usage,
        started=started,
        seconds=max(answer.started + answer.seconds for answer in answers) - started,
        files_read=tuple(path for answer in answers for path in answer.files_read),
    )
