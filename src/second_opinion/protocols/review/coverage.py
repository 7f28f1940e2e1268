"""Who has reviewed what. A seat covers only the files that it names, or has findings in."""

from collections.abc import Sequence

from second_opinion.model.contract import Contract
from second_opinion.model.finding import Statement
from second_opinion.model.reply import Answered, Ask
from second_opinion.model.seat import Panelist
from second_opinion.model.target import Omitted
from second_opinion.prompts import reviewer
from second_opinion.prompts.pieces import pack
from second_opinion.protocols.review import prompts
from second_opinion.protocols.review.prompts import wording
from second_opinion.protocols.review.result import Coverage, Part
from second_opinion.protocols.review.state import ReviewState, Share, ShareReply


def ask_for_the_rest(state: ReviewState, head: str, contract: Contract[Statement]) -> None:
    """Once more, send each seat the pieces that it passed over and that still lack a quorum."""
    families = _families(state)
    shares = []
    for panelist in state.session.panel.voting:
        skipped = _still_needed(state, panelist, families)
        tail = (wording("rest"), prompts.lens(panelist.seat.lens, state.lenses))
        sizes = (state.pieces[index].size for index in skipped)
        for part in pack(sizes, state.space(panelist, head, *tail)):
            pieces = skipped[part.start : part.stop]
            texts = (state.pieces[index].text for index in pieces)
            shares.append(Share(panelist, pieces, reviewer.prompt(head, *texts, *tail)))
    asks = state.session.affordable(
        [Ask(each.panelist, each.prompt, contract) for each in shares], reserve=1
    )
    state.record(shares[: len(asks)], state.session.run_round(asks))


def _still_needed(
    state: ReviewState, panelist: Panelist, families: Sequence[set[str]]
) -> list[int]:
    """Return the pieces sent to the panelist that lack both a quorum and its family's review."""
    needed = []
    for call in state.share_replies:
        if call.share.panelist != panelist or not isinstance(call.reply, Answered) or flaw(call):
            continue
        for index in call.share.pieces:
            covered_by = families[index]
            if call.reply.family not in covered_by and len(covered_by) < state.inputs.min_families:
                needed.append(index)
    return needed


def flaw(call: ShareReply) -> str:
    """Return why a reply is not a review, or an empty string if it is one."""
    if not isinstance(call.reply, Answered):
        return "it failed"
    if call.reply.loss:
        return call.reply.loss
    if call.claims and not any(claim.place for claim in call.claims):
        return "none of its findings quoted real code"
    return ""


def passed_over(state: ReviewState, calls: Sequence[ShareReply]) -> list[str]:
    """Return the files that these calls held, and that none of their replies covered."""
    covered = {index for each in calls for index in _covered(state, each)}
    held = (index for each in calls for index in each.share.pieces)
    return list(dict.fromkeys(state.pieces[index].file for index in held if index not in covered))


def coverage(state: ReviewState) -> Coverage:
    """Work out which files a quorum of families has reviewed, and why the rest fall short."""
    needed = state.inputs.min_families
    short: dict[str, int] = {}
    for piece, seen_by in zip(state.pieces, _families(state), strict=True):
        if len(seen_by) < short.get(piece.file, needed):
            short[piece.file] = len(seen_by)
    wanted = "the 1 family" if needed == 1 else f"the {needed} families"
    gaps = (
        Omitted(file, f"valid reviews from {have} of {wanted} needed", True)
        for file, have in short.items()
    )
    target = state.inputs.target
    # What a later round did not send was covered before, and has not changed since.
    paths = [
        *(file.path for file in target.files),
        *(state.earlier.coverage.reviewed if state.earlier else ()),
    ]
    left_out = short.keys() | {entry.file for entry in target.omitted}
    return Coverage(
        reviewed=tuple(path for path in dict.fromkeys(paths) if path not in left_out),
        not_reviewed=(*gaps, *target.omitted),
        parts=tuple(_part(state, each) for each in state.share_replies if each.share.pieces),
    )


def _part(state: ReviewState, call: ShareReply) -> Part:
    files = tuple(dict.fromkeys(state.pieces[index].file for index in call.share.pieces))
    votes = call.reply.label not in state.advisory
    return Part(seat=call.reply.label, files=files, counted=votes and bool(_covered(state, call)))


def _families(state: ReviewState) -> list[set[str]]:
    """Return, for each piece, the voting families that have covered it."""
    families: list[set[str]] = [set() for _ in state.pieces]
    for each in state.share_replies:
        if isinstance(each.reply, Answered) and each.reply.label not in state.advisory:
            for index in _covered(state, each):
                families[index].add(each.reply.family)
    return families


def _covered(state: ReviewState, call: ShareReply) -> list[int]:
    """Return the pieces of a call whose files its reply names, or has findings in."""
    if flaw(call):
        return []
    named = {*call.named, *(claim.place.file for claim in call.claims if claim.place)}
    return [index for index in call.share.pieces if state.pieces[index].file in named]
