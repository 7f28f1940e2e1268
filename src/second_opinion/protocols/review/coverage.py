"""Who has reviewed what. A seat covers only the files that it names, or has findings in."""

import re
from collections.abc import Callable, Iterable, Sequence

from second_opinion.model.memory import Reader
from second_opinion.model.reply import Answered, Failed
from second_opinion.model.seat import Panelist
from second_opinion.model.target import Omitted
from second_opinion.prompts import reviewer
from second_opinion.prompts.pieces import pack
from second_opinion.protocols.review import prompts
from second_opinion.protocols.review.prompts import wording
from second_opinion.protocols.review.recall import Credits
from second_opinion.protocols.review.resplit import resplit
from second_opinion.protocols.review.result import Coverage, Part
from second_opinion.protocols.review.state import ReviewState, SeatBrief, Share, ShareReply
from second_opinion.target.unseen import REST

_ROW = re.compile(r"(?m)^([+-]?)(\d+)\|")


def ask_for_the_rest(state: ReviewState, brief_for: Callable[[Panelist], SeatBrief]) -> None:
    """Once more, send each seat the pieces that it passed over and that still lack a quorum."""
    if not state.share_replies:
        return
    families = families_by_file(state)
    timed_out = {
        each.label for each in state.replies if isinstance(each, Failed) and each.kind == "timeout"
    }
    shares = []
    for panelist in state.session.panel.voting:
        skipped = _still_needed(state, panelist, families)
        if not skipped or panelist.label in timed_out:
            continue
        brief = brief_for(panelist)
        tail = (brief.task, wording("rest"), prompts.lens(panelist.seat.lens, state.lenses))
        sizes = (state.pieces[index].size for index in skipped)
        for part in pack(sizes, state.space(panelist, brief.head, *tail)):
            pieces = skipped[part.start : part.stop]
            texts = (state.pieces[index].text for index in pieces)
            prompt = reviewer.prompt(brief.head, *texts, *tail)
            shares.append(Share(panelist, pieces, prompt, brief.contract))
    asks = state.session.affordable([each.ask() for each in shares], reserve=1)
    sent = shares[: len(asks)]
    state.record(sent, resplit(state, sent, state.session.run_round(asks)))


def _still_needed(
    state: ReviewState, panelist: Panelist, families: dict[str, set[str]]
) -> list[int]:
    """Return the pieces that the panelist passed over, in files that lack a quorum and its family."""
    needed = []
    for call in state.share_replies:
        if call.share.panelist != panelist or not isinstance(call.reply, Answered) or flaw(call):
            continue
        for index in sorted({*call.share.pieces} - {*_covered(state, call)}):
            covered_by = families[state.pieces[index].file]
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


def coverage(state: ReviewState, families: dict[str, set[str]]) -> Coverage:
    """Say which files a quorum of `families` has reviewed, and why the rest fall short."""
    needed = state.inputs.min_families
    wanted = "the 1 family" if needed == 1 else f"the {needed} families"
    gaps = (
        Omitted(file, f"valid reviews from {len(have)} of {wanted} needed", True)
        for file, have in families.items()
        if len(have) < needed
    )
    return Coverage(
        reviewed=tuple(file for file, have in families.items() if len(have) >= needed),
        not_reviewed=(*gaps, *state.inputs.target.omitted),
        parts=tuple(_part(state, each) for each in state.share_replies if each.share.pieces),
    )


def _part(state: ReviewState, call: ShareReply) -> Part:
    files = tuple(dict.fromkeys(state.pieces[index].file for index in call.share.pieces))
    votes = call.reply.label not in state.advisory
    return Part(seat=call.reply.label, files=files, counted=votes and bool(_covered(state, call)))


def families_by_file(state: ReviewState) -> dict[str, set[str]]:
    """Return the voting families that have read each file's least read line, now or before."""
    recall = state.recall
    credited = credits(state)
    voters = state.session.panel.voting
    families = {}
    for path in recall.files:
        progress = {each: recall.progress(each, path) for each in voters}
        lines = {line for each in progress.values() for line in each.difference.pending}
        if path not in recall.in_target and not lines:
            continue
        if len(lines) > 1 and not any(each.reader for each in progress.values()):
            lines.discard(REST)  # on a first reading, every piece shows it
        read_by: dict[int, set[str]] = {line: set() for line in lines or [REST]}
        for panelist, (before, difference) in progress.items():
            now = credited.get((panelist.label, path), {})
            for line, found in read_by.items():
                reader = now.get(line) if line in difference.pending else before
                if reader:
                    found.add(reader.family)
        families[path] = min(read_by.values(), key=len)
    return families


def credits(state: ReviewState) -> dict[tuple[str, str], Credits]:
    """Return, by label and path, the lines that were read in this round."""
    sent: dict[tuple[Panelist, str], dict[int, Reader | None]] = {}
    for call in state.share_replies:
        for index in call.share.pieces:
            pieces = sent.setdefault((call.share.panelist, state.pieces[index].file), {})
            pieces.setdefault(index, None)
        if isinstance(call.reply, Answered):
            reader = state.recall.reader(call.reply.seat, call.reply.family)
            for index in _covered(state, call):
                sent[call.share.panelist, state.pieces[index].file][index] = reader
    return {
        (panelist.label, path): _lines_read(state, panelist, path, pieces)
        for (panelist, path), pieces in sent.items()
    }


def _lines_read(
    state: ReviewState, panelist: Panelist, path: str, pieces: dict[int, Reader | None]
) -> Credits:
    """Work out who read each pending line of a file, from who covered each of its `pieces`."""
    difference = state.recall.progress(panelist, path).difference
    first, *others = set(pieces.values())
    if not others:
        return dict.fromkeys(difference.pending, first) if first else {}
    readers: dict[tuple[bool, int], Reader | None] = {}
    for index, reader in pieces.items():
        for shown in _rows_in(state.pieces[index].text):
            if readers.get(shown, True):  # a long line counts only if all its pieces do
                readers[shown] = reader
    whole = first if all(pieces.values()) else None
    rows = state.recall.files[path].rows
    read = {}
    for line in difference.pending:
        row = rows[line]
        # Beside what was seen before, removed lines are numbered anew.
        unnumbered = line == REST or (row.mark == "-" and difference.seen)
        if by := whole if unnumbered else readers.get((row.mark == "-", row.number)):
            read[line] = by
    return read


def _rows_in(piece: str) -> Iterable[tuple[bool, int]]:
    return ((mark == "-", int(number)) for mark, number in _ROW.findall(piece))


def _covered(state: ReviewState, call: ShareReply) -> list[int]:
    """Return the pieces of a call whose files its reply names, or has findings in."""
    if flaw(call):
        return []
    named = {*call.named, *(claim.place.file for claim in call.claims if claim.place)}
    return [index for index in call.share.pieces if state.pieces[index].file in named]
