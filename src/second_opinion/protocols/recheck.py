"""Did the fix land? Each open finding goes back to the seats that raised it, with only what changed."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from second_opinion.findings.replies import rulings
from second_opinion.model.family import seat_family
from second_opinion.model.finding import NotFound, Statement
from second_opinion.model.reply import Answered, Ask, Conversation
from second_opinion.model.review import AUTHOR, Judgement, Reported, ReviewResult
from second_opinion.model.target import TargetFile
from second_opinion.prompts import evidence, paragraphs, review, wording
from second_opinion.prompts.listing import Listing
from second_opinion.protocols.carry import carry_over, has_changed
from second_opinion.protocols.case import Case, Reply
from second_opinion.protocols.conclude import conclude
from second_opinion.protocols.prove import prove, rerun
from second_opinion.protocols.verify import verify

if TYPE_CHECKING:
    from second_opinion.protocols.scripts import Scripts

_STANCES = ("fixed", "open", "withdrawn")
_CONTRACT = rulings(_STANCES)
_ROUNDS = 3  # on one finding, counting the one that raised it
_REACH = 15


def recheck(
    case: Case,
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
    # A deadlock is reopened by a change to the code, never by more talk.
    due = [each for each in docket.open() if has_changed(case, each) or ((note or not dismiss) and not each.deadlocked)]
    if scripts:
        due = rerun(case, due, scripts, fixed_too=bool(delta))
    to_review = _with_gaps(case, delta)
    panelists = session.panel.panelists if to_review else session.panel.voting
    own = {each.label: [finding for finding in due if each.label in finding.raised_by] for each in panelists}
    blocks = {label: _findings(case, findings) for label, findings in own.items() if findings}
    head = partial(_head, case, note, whole=to_review != list(delta))
    shares = case.with_command(lambda: case.share_out(to_review, head(), panelists, blocks))
    # The prompt holds the seat's findings and their code, so there is nothing more to replay.
    after = {label: replace(conversation, turns=()) for label, conversation in conversations.items()}
    asks = [Ask(each.panelist, each.prompt, _CONTRACT, after.get(each.panelist.label)) for each in shares]
    replies = session.run_round(asks, reserve=1)
    case.replies += replies
    heard = [
        (reply, own[reply.label]) for reply in {reply.label: reply for reply in reversed(replies.replies)}.values()
    ]
    stand_ins = _stand_in(case, due, heard, note)
    for finding in due:
        _settle(case, finding, [reply for reply, theirs in (*heard, *stand_ins) if finding in theirs], note)
    _reopen_restated(case, replies.answered, {finding.id for finding in due})
    raised = case.take_in(shares, replies) + case.take_asides(reply for reply, _ in stand_ins)
    if scripts:
        prove(case, raised, scripts, after)
    verify(case, raised)
    return conclude(case, "recheck")


def _with_gaps(case: Case, delta: Sequence[TargetFile]) -> list[TargetFile]:
    """What changed, and in full whatever an earlier round failed to cover."""
    covered = set(case.earlier.coverage.reviewed if case.earlier else ())
    whole = {file.path: file for file in case.basis.target.files if file.path not in covered}
    return [*(whole.pop(file.path, file) for file in delta), *whole.values()]


def _head(case: Case, note: str, *, whole: bool) -> str:
    return paragraphs(
        wording("recheck"),
        review.rulings_shape(*_STANCES),
        wording("rules"),
        (review.background if whole else review.intent)(case.basis, case.quote),
        evidence.command(case.command, case.quote),
        case.quote("author-says", note) if note else "",
    )


def _findings(case: Case, findings: Sequence[Reported]) -> str:
    plain = [file if file.text is None else replace(file, hunks=()) for file in case.basis.target.files]
    return review.findings(findings, Listing(plain, case.read), case.quote, reach=_REACH)


def _stand_in(
    case: Case, due: Sequence[Reported], heard: Sequence[tuple[Reply, list[Reported]]], note: str
) -> list[tuple[Reply, list[Reported]]]:
    """Put the findings whose seats are all absent to a seat of another family."""
    session = case.session
    present = {reply.label for reply, _ in heard if isinstance(reply, Answered)}
    absent = {reply.label for reply, _ in heard} - present
    families = {p: case.families().get(p.label) or seat_family(p.seat) for p in session.panel.voting}
    work: dict[str, list[Reported]] = {}
    for finding in (each for each in due if not present.intersection(each.raised_by)):
        theirs = {position.family for position in finding.positions}
        if able := [p.label for p, family in families.items() if p.label not in absent and family not in theirs]:
            work.setdefault(able[0], []).append(finding)
    head = paragraphs(_head(case, note, whole=False), wording("stand-in"))
    seats = [each for each in families if each.label in work]
    asks = [Ask(each, review.prompt(head, _findings(case, work[each.label])), _CONTRACT) for each in seats]
    replies = session.run_round(session.affordable(asks))
    for reply in replies:
        case.further.append(("recheck", reply))
        names = ", ".join(finding.id for finding in work[reply.label])
        session.notices.append(f"{names} went to {reply.label}, of another family: whoever raised it is absent.")
    return [(reply, work[reply.label]) for reply in replies]


def _settle(case: Case, finding: Reported, replies: Sequence[Reply], note: str) -> None:
    """It closes only if someone closes it with a quote and nobody holds it open."""
    docket, name = case.docket, finding.id
    if note:
        docket.note(name, Judgement(by=AUTHOR, role="author", stance="replies", reason=note))
    held, closing = False, None
    for answer in (reply for reply in replies if isinstance(reply, Answered)):
        for ruling in (ruling for ruling in answer.value.rulings if ruling.id == name):
            said, place = docket.judgement(ruling, answer, "recheck")
            if said.stance == "open":
                held, objection = True, ""
                if place and place.side == "new" and finding.evidence == "none":
                    docket.move(name, place)
            elif said.stance == "fixed" and not has_changed(case, finding):
                objection = "nothing has changed"
            else:
                found = place or (said.stance == "fixed" and _quotes_what_is_gone(case, finding, ruling.quote))
                objection = answer.loss if found else "its quote was not found"
                closing = closing if objection else said
            docket.note(name, said, f"not accepted: {objection}" if objection else "")
    if held:
        earlier = {each.round for each in finding.rulings if each.role == "recheck" and each.stance == "open"}
        docket.update(name, held_on=case.state, deadlocked=len(earlier) + 2 >= _ROUNDS)
    elif closing:
        docket.close(name, "fixed" if closing.stance == "fixed" else "withdrawn", closing.reason)


def _quotes_what_is_gone(case: Case, finding: Reported, quote: str) -> bool:
    """Code that was removed in an earlier round leaves nothing else to quote."""
    own = finding.evidence != "none" and quote.split() == finding.quote.split()
    return own and isinstance(case.index.locate(finding.file, finding.line, quote), NotFound)


def _reopen_restated(case: Case, answers: Sequence[Answered[Statement]], asked: set[str]) -> None:
    """A seat that remembers a fixed finding may say that it is back."""
    docket = case.docket
    for answer in (answer for answer in answers if answer.label not in case.advisory):
        for ruling in (each for each in answer.value.rulings if each.stance == "open" and each.id not in asked):
            if (finding := docket.findings.get(ruling.id)) and finding.status == "fixed":
                docket.reopen(ruling.id, docket.judgement(ruling, answer, "recheck")[0])
                docket.update(ruling.id, held_on=case.state)
