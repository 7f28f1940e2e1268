"""Who has reviewed what. A seat covers only the files that it names, or has findings in."""

from collections.abc import Sequence

from second_opinion.model.contract import Contract
from second_opinion.model.finding import Statement
from second_opinion.model.reply import Answered, Ask
from second_opinion.model.target import Omitted
from second_opinion.prompts import reviewer
from second_opinion.prompts.pieces import pack
from second_opinion.protocols.review import prompts as review
from second_opinion.protocols.review.prompts import wording
from second_opinion.protocols.review.result import Coverage, Part
from second_opinion.protocols.review.state import ReviewState, Seen, Share


def ask_for_the_rest(case: ReviewState, head: str, contract: Contract[Statement]) -> None:
    """Once more, send each seat the pieces that it passed over and that still lack a quorum."""
    families = _families(case)
    shares = []
    for who in case.session.panel.voting:
        own = [each for each in case.seen if each.share.panelist == who and not flaw(each)]
        skipped = [
            index
            for each in own
            for index in each.share.pieces
            if isinstance(each.reply, Answered)
            and each.reply.family not in families[index]
            and len(families[index]) < case.basis.min_families
        ]
        tail = (wording("rest"), review.lens(who.seat.lens, case.lenses))
        for run in pack(
            (case.pieces[index].size for index in skipped), case.space(who, head, *tail)
        ):
            pieces = skipped[run.start : run.stop]
            shares.append(
                Share(
                    who,
                    pieces,
                    reviewer.prompt(head, *(case.pieces[i].text for i in pieces), *tail),
                )
            )
    asks = case.session.affordable(
        [Ask(each.panelist, each.prompt, contract) for each in shares], reserve=1
    )
    case.record(shares[: len(asks)], case.session.run_round(asks))


def flaw(seen: Seen) -> str:
    """Why a reply is not a review."""
    if not isinstance(seen.reply, Answered):
        return "it failed"
    if seen.reply.loss:
        return seen.reply.loss
    if seen.claims and not any(claim.place for claim in seen.claims):
        return "none of its findings quoted real code"
    return ""


def passed_over(case: ReviewState, calls: Sequence[Seen]) -> list[str]:
    """The files that these calls held, and that none of their replies covered."""
    covered = {index for each in calls for index in _covered(case, each)}
    held = (index for each in calls for index in each.share.pieces)
    return list(dict.fromkeys(case.pieces[index].file for index in held if index not in covered))


def coverage(case: ReviewState) -> Coverage:
    needed = case.basis.min_families
    short: dict[str, int] = {}
    for piece, seen_by in zip(case.pieces, _families(case), strict=True):
        if len(seen_by) < short.get(piece.file, needed):
            short[piece.file] = len(seen_by)
    wanted = "the 1 family" if needed == 1 else f"the {needed} families"
    gaps = (
        Omitted(file, f"valid reviews from {have} of {wanted} needed", True)
        for file, have in short.items()
    )
    target = case.basis.target
    # What a later round did not send was covered before, and has not changed since.
    paths = [
        *(file.path for file in target.files),
        *(case.earlier.coverage.reviewed if case.earlier else ()),
    ]
    left_out = short.keys() | {entry.file for entry in target.omitted}
    return Coverage(
        reviewed=tuple(path for path in dict.fromkeys(paths) if path not in left_out),
        not_reviewed=(*gaps, *target.omitted),
        parts=tuple(_part(case, each) for each in case.seen if each.share.pieces),
    )


def _part(case: ReviewState, seen: Seen) -> Part:
    files = tuple(dict.fromkeys(case.pieces[index].file for index in seen.share.pieces))
    votes = seen.reply.label not in case.advisory
    return Part(seat=seen.reply.label, files=files, counted=votes and bool(_covered(case, seen)))


def _families(case: ReviewState) -> list[set[str]]:
    """For each piece, the voting families that have covered it."""
    families: list[set[str]] = [set() for _ in case.pieces]
    for each in case.seen:
        if isinstance(each.reply, Answered) and each.reply.label not in case.advisory:
            for index in _covered(case, each):
                families[index].add(each.reply.family)
    return families


def _covered(case: ReviewState, seen: Seen) -> list[int]:
    if flaw(seen):
        return []
    named = {*seen.named, *(claim.place.file for claim in seen.claims if claim.place)}
    return [index for index in seen.share.pieces if case.pieces[index].file in named]
