"""Did the fix land? Each open finding goes back to the seats that raised it, with only what changed."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from second_opinion.findings.replies import rulings
from second_opinion.findings.tracked_secrets import track_secrets
from second_opinion.model.family import seat_family, seated
from second_opinion.model.finding import Statement
from second_opinion.model.reply import Answered, Ask, Conversation
from second_opinion.model.reported import AUTHOR, Judgement, Reported
from second_opinion.model.target import TargetFile
from second_opinion.prompts import evidence, paragraphs, reviewer
from second_opinion.prompts.listing import Listing
from second_opinion.protocols.review import prompts as review
from second_opinion.protocols.review.carry import carry_over
from second_opinion.protocols.review.closing import families_needed, hear, shortfall
from second_opinion.protocols.review.conclude import conclude
from second_opinion.protocols.review.coverage import ask_for_the_rest
from second_opinion.protocols.review.prompts import wording
from second_opinion.protocols.review.prove import prove, rerun
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.protocols.review.state import Reply, ReviewState
from second_opinion.protocols.review.verify import verify

if TYPE_CHECKING:
    from second_opinion.engine.scripts import Scripts

_STANCES = ("fixed", "open", "withdrawn")
_CONTRACT = rulings(_STANCES, reviews=True)
_ROUNDS = 3  # on one finding, counting the one that raised it
_REACH = 15


def recheck(
    case: ReviewState,
    delta: Sequence[TargetFile],
    *,
    note: str,
    dismiss: Mapping[str, str],
    conversations: Mapping[str, Conversation],
    scripts: "Scripts | None",
) -> ReviewResult:
    docket, session = case.docket, case.session
    for name, reason in dismiss.items():
        docket.note(name, Judgement(by=AUTHOR, role="author", stance="dismissed", reason=reason))
        docket.close(name, "dismissed")
    carry_over(case, delta)
    track_secrets(docket, case.basis.target)
    # A deadlock is reopened by a change to the code, never by more talk.
    due = [
        each
        for each in docket.open()
        if case.has_changed(each) or ((note or not dismiss) and not each.deadlocked)
    ]
    if scripts:
        due = rerun(case, due, scripts, fixed_too=bool(delta))
    to_review = _with_gaps(case, delta)
    panelists = session.panel.panelists if to_review else session.panel.voting
    own = {
        each.label: [finding for finding in due if each.label in finding.raised_by]
        for each in panelists
    }
    blocks = {label: _findings(case, findings) for label, findings in own.items() if findings}
    head = partial(_head, case, note, whole=to_review != list(delta))
    shares = case.with_command(lambda: case.share_out(to_review, head(), panelists, blocks))
    # The prompt holds the seat's findings and their code, so there is nothing more to replay.
    after = {
        label: replace(conversation, turns=()) for label, conversation in conversations.items()
    }
    asks = [
        Ask(each.panelist, each.prompt, _CONTRACT, after.get(each.panelist.label))
        for each in shares
    ]
    replies = session.run_round(asks, reserve=1)
    case.record(shares, replies)
    ask_for_the_rest(case, head(), _CONTRACT)
    heard = [
        (reply, own[reply.label])
        for reply in {reply.label: reply for reply in reversed(replies.replies)}.values()
    ]
    stand_ins = _stand_in(case, due, heard, note)
    for finding in due:
        _settle(
            case,
            finding,
            [reply for reply, theirs in (*heard, *stand_ins) if finding in theirs],
            note,
        )
    _reopen_restated(case, replies.answered, {finding.id for finding in due})
    raised = case.take_in() + case.take_asides(reply for reply, _ in stand_ins)
    if scripts:
        prove(case, raised, scripts, after)
    verify(case, raised)
    return conclude(case, "recheck")


def _with_gaps(case: ReviewState, delta: Sequence[TargetFile]) -> list[TargetFile]:
    """What changed, and in full whatever an earlier round failed to cover."""
    covered = set(case.earlier.coverage.reviewed if case.earlier else ())
    whole = {file.path: file for file in case.basis.target.files if file.path not in covered}
    return [*(whole.pop(file.path, file) for file in delta), *whole.values()]


def _head(case: ReviewState, note: str, *, whole: bool) -> str:
    return paragraphs(
        wording("recheck"),
        reviewer.rulings_shape(*_STANCES, reviews=True),
        wording("rules"),
        (review.background if whole else review.intent)(case.basis, case.quote),
        reviewer.withheld(case.basis.target, case.quote),
        evidence.command(case.command, case.quote),
        case.quote("author-says", note) if note else "",
    )


def _findings(case: ReviewState, findings: Sequence[Reported]) -> str:
    plain = [
        file if file.text is None else replace(file, hunks=()) for file in case.basis.target.files
    ]
    return review.findings(findings, Listing(plain, case.read), case.quote, reach=_REACH)


def _stand_in(
    case: ReviewState,
    due: Sequence[Reported],
    heard: Sequence[tuple[Reply, list[Reported]]],
    note: str,
) -> list[tuple[Reply, list[Reported]]]:
    """Where too few of a finding's families are present to close it, put it to seats of other families."""
    session = case.session
    present = {reply.label: reply.family for reply, _ in heard if isinstance(reply, Answered)}
    absent = {reply.label for reply, _ in heard} - present.keys()
    families = {
        p: present.get(p.label) or seat_family(p.seat, seated(session.panel))
        for p in session.panel.voting
    }
    work: dict[str, list[Reported]] = {}
    for finding in due:
        ruling = {present[label] for label in finding.raised_by if label in present}
        taken = ruling | {position.family for position in finding.positions}
        able = {
            family: p.label for p, family in reversed(families.items()) if p.label not in absent
        }
        others = sorted(label for family, label in able.items() if family not in taken)
        for label in others[: max(families_needed(case, finding.families) - len(ruling), 0)]:
            work.setdefault(label, []).append(finding)
    head = paragraphs(_head(case, note, whole=False), wording("stand-in"))
    seats = [each for each in families if each.label in work]
    asks = [
        Ask(each, reviewer.prompt(head, _findings(case, work[each.label])), _CONTRACT)
        for each in seats
    ]
    replies = session.run_round(session.affordable(asks))
    for reply in replies:
        case.further.append(("recheck", reply))
        names = ", ".join(finding.id for finding in work[reply.label])
        session.notices.append(
            f"{names} went to {reply.label}, of another family: a seat that raised it is absent."
        )
    return [(reply, work[reply.label]) for reply in replies]


def _settle(case: ReviewState, finding: Reported, replies: Sequence[Reply], note: str) -> None:
    """It closes only if enough families close it on good grounds, and nobody holds it open."""
    docket, name = case.docket, finding.id
    if note:
        docket.note(name, Judgement(by=AUTHOR, role="author", stance="replies", reason=note))
    heard = [
        hear(case, ruling, answer, "recheck")
        for answer in replies
        if isinstance(answer, Answered)
        for ruling in answer.value.rulings
        if ruling.id == name
    ]
    holders = [each for each in heard if each.said.stance == "open"]
    closers = [each for each in heard if each not in holders and not each.objection]
    short = "" if holders else shortfall(case, finding.families, closers)
    for each in heard:
        objection = "" if each in holders else each.objection or short
        docket.note(name, each.said, f"not accepted: {objection}" if objection else "")
    if holders:
        shown = [each.place for each in holders if each.place and each.place.side == "new"]
        if shown and finding.evidence == "none":
            docket.move(name, shown[0])
        earlier = {
            each.round
            for each in finding.rulings
            if each.role == "recheck" and each.stance == "open"
        }
        docket.update(name, held_on=case.state, deadlocked=len(earlier) + 2 >= _ROUNDS)
    elif not short:
        fixed = any(each.said.stance == "fixed" for each in closers)
        docket.close(name, "fixed" if fixed else "withdrawn", closers[0].said.reason)


def _reopen_restated(
    case: ReviewState, answers: Sequence[Answered[Statement]], asked: set[str]
) -> None:
    """A seat that remembers a fixed finding may say that it is back."""
    docket = case.docket
    for answer in (answer for answer in answers if answer.label not in case.advisory):
        for ruling in (
            each for each in answer.value.rulings if each.stance == "open" and each.id not in asked
        ):
            if (
                (finding := docket.findings.get(ruling.id))
                and finding.status == "fixed"
                and not finding.by_code
            ):
                docket.reopen(ruling.id, docket.judgement(ruling, answer, "recheck")[0])
                docket.update(ruling.id, held_on=case.state)
