"""Did the fix land? Each open finding goes back to the seats that raised it, with only what changed."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from second_opinion.findings.replies import rulings
from second_opinion.findings.tracked_secrets import track_secrets
from second_opinion.model.family import seat_family, seated
from second_opinion.model.finding import Place, Statement
from second_opinion.model.reply import Answered, Ask, Conversation
from second_opinion.model.reported import AUTHOR, CODE, Judgement, Reported
from second_opinion.model.target import TargetFile
from second_opinion.prompts import evidence, paragraphs, reviewer
from second_opinion.prompts.listing import Listing
from second_opinion.protocols.review import prompts
from second_opinion.protocols.review.closing import check_ruling, families_needed, shortfall
from second_opinion.protocols.review.conclude import conclude
from second_opinion.protocols.review.coverage import ask_for_the_rest
from second_opinion.protocols.review.prompts import wording
from second_opinion.protocols.review.prove import prove, rerun, without_turns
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
    state: ReviewState,
    delta: Sequence[TargetFile],
    *,
    note: str,
    dismiss: Mapping[str, str],
    conversations: Mapping[str, Conversation],
    scripts: "Scripts | None",
) -> ReviewResult:
    """Have the seats rule on the open findings, and review what has changed."""
    finding_list = state.finding_list
    session = state.session
    for name, reason in dismiss.items():
        finding_list.note(
            name, Judgement(by=AUTHOR, role="author", stance="dismissed", reason=reason)
        )
        finding_list.close(name, "dismissed")
    _follow_lines(state, delta)
    track_secrets(finding_list, state.inputs.target)
    due = _due(state, ask_unchanged=bool(note) or not dismiss)
    if scripts:
        due = rerun(state, due, scripts, fixed_too=bool(delta))
    to_review = _with_gaps(state, delta)
    panelists = session.panel.panelists if to_review else session.panel.voting
    own = {
        each.label: [finding for finding in due if each.label in finding.raised_by]
        for each in panelists
    }
    blocks = {label: _findings(state, findings) for label, findings in own.items() if findings}
    head = partial(_head, state, note, whole=to_review != list(delta))
    shares = state.with_command(lambda: state.share_out(to_review, head(), panelists, blocks))
    resumed = without_turns(conversations)
    asks = [
        Ask(each.panelist, each.prompt, _CONTRACT, resumed.get(each.panelist.label))
        for each in shares
    ]
    replies = session.run_round(asks, reserve=1)
    state.record(shares, replies)
    ask_for_the_rest(state, head(), _CONTRACT)
    # A seat's findings went with its first part.
    first_replies = {reply.label: reply for reply in reversed(replies.replies)}
    asked = [(reply, own[label]) for label, reply in first_replies.items()]
    stand_ins = _ask_stand_ins(state, due, asked, note)
    for finding in due:
        about_it = [reply for reply, findings in (*asked, *stand_ins) if finding in findings]
        _settle(state, finding, about_it, note)
    _reopen_restated(state, replies.answered, {finding.id for finding in due})
    raised = state.admit_findings() + state.admit_asides(reply for reply, _ in stand_ins)
    if scripts:
        prove(state, raised, scripts, resumed)
    verify(state, raised)
    return conclude(state, "recheck")


def _follow_lines(state: ReviewState, delta: Sequence[TargetFile]) -> None:
    """Follow each finding's line through the change, and reopen a fixed one whose code is back."""
    finding_list = state.finding_list
    changed = {file.path: file for file in delta}
    for finding in list(finding_list.findings.values()):
        file = changed.get(finding.file)
        if not file or finding.side == "old" or finding.by_code:
            continue
        line = finding.line
        if file.text is not None:
            line = _line_after(file, finding.line)
            end_line = finding.end_line + line - finding.line if finding.end_line else 0
            finding_list.update(finding.id, line=line, end_line=end_line)
        place = state.index.locate(finding.file, line, finding.quote)
        # The same text on a line that was there before is other code, such as a guarded twin.
        if isinstance(place, Place) and _is_added(place, changed.get(place.file)):
            finding_list.move(finding.id, place)
            if finding.status == "fixed":
                reason = "The code that it quoted is back."
                judgement = Judgement(by=CODE, role="script", stance="back", reason=reason)
                finding_list.reopen(finding.id, judgement)


def _line_after(file: TargetFile, line: int) -> int:
    """Return where a line is now, or where it used to be if it is gone."""
    shift = 0
    for row in (row for hunk in file.hunks for row in hunk.rows()):
        if row.mark == "+":
            if row.old <= line:
                shift += 1
        elif row.old >= line:
            break
        elif row.mark == "-":
            shift -= 1
    return max(line + shift, 1)


def _is_added(place: Place, file: TargetFile | None) -> bool:
    if not file or place.side != "new":
        return False
    rows = (row for hunk in file.hunks for row in hunk.rows())
    return any(row.mark == "+" and place.line <= row.new <= place.end_line for row in rows)


def _due(state: ReviewState, *, ask_unchanged: bool) -> list[Reported]:
    """Return the open findings to put to the seats.

    A deadlock is reopened by a change to the code, never by more talk.
    """
    return [
        finding
        for finding in state.finding_list.open()
        if state.has_changed(finding) or (ask_unchanged and not finding.deadlocked)
    ]


def _with_gaps(state: ReviewState, delta: Sequence[TargetFile]) -> list[TargetFile]:
    """Return what changed, and in full whatever an earlier round failed to cover."""
    covered = set(state.earlier.coverage.reviewed if state.earlier else ())
    whole = {file.path: file for file in state.inputs.target.files if file.path not in covered}
    return [*(whole.pop(file.path, file) for file in delta), *whole.values()]


def _head(state: ReviewState, note: str, *, whole: bool) -> str:
    context = prompts.background if whole else prompts.intent
    return paragraphs(
        wording("recheck", finding=wording("finding")),
        reviewer.rulings_shape(*_STANCES, reviews=True),
        wording("rules"),
        context(state.inputs, state.quote),
        reviewer.withheld(state.inputs.target, state.quote),
        evidence.command(state.command, state.quote),
        state.quote("author-says", note) if note else "",
    )


def _findings(state: ReviewState, findings: Sequence[Reported]) -> str:
    plain = [
        file if file.text is None else replace(file, hunks=()) for file in state.inputs.target.files
    ]
    return paragraphs(
        prompts.findings(findings, Listing(plain, state.read), state.quote, reach=_REACH),
        prompts.others(state.finding_list.open(), findings, state.quote),
    )


def _ask_stand_ins(
    state: ReviewState,
    due: Sequence[Reported],
    asked: Sequence[tuple[Reply, list[Reported]]],
    note: str,
) -> list[tuple[Reply, list[Reported]]]:
    """Put a finding to other families where too few of its own are present to close it."""
    session = state.session
    present = {reply.label: reply.family for reply, _ in asked if isinstance(reply, Answered)}
    absent = {reply.label for reply, _ in asked} - present.keys()
    able: dict[str, str] = {}  # each family's first seat that has not failed
    for panelist in session.panel.voting:
        if panelist.label not in absent:
            family = present.get(panelist.label) or seat_family(
                panelist.seat, seated(session.panel)
            )
            able.setdefault(family, panelist.label)
    work: dict[str, list[Reported]] = {}
    for finding in due:
        answered = {present[label] for label in finding.raised_by if label in present}
        taken = answered | {position.family for position in finding.positions}
        others = sorted(label for family, label in able.items() if family not in taken)
        missing = max(families_needed(state, finding.families) - len(answered), 0)
        for label in others[:missing]:
            work.setdefault(label, []).append(finding)
    head = paragraphs(_head(state, note, whole=False), wording("stand-in"))
    seats = [each for each in session.panel.voting if each.label in work]
    asks = [
        Ask(each, reviewer.prompt(head, _findings(state, work[each.label])), _CONTRACT)
        for each in seats
    ]
    replies = session.run_round(session.affordable(asks))
    for reply in replies:
        state.further.append(("recheck", reply))
        names = ", ".join(finding.id for finding in work[reply.label])
        session.notices.append(
            f"{names} went to {reply.label}, of another family: a seat that raised it is absent."
        )
    return [(reply, work[reply.label]) for reply in replies]


def _settle(state: ReviewState, finding: Reported, replies: Sequence[Reply], note: str) -> None:
    """Close a finding if enough families do so on good grounds, and nobody holds it open."""
    finding_list = state.finding_list
    name = finding.id
    if note:
        finding_list.note(name, Judgement(by=AUTHOR, role="author", stance="replies", reason=note))
    checked = []
    for reply in replies:
        if isinstance(reply, Answered):
            own = (ruling for ruling in reply.value.rulings if ruling.id == name)
            checked += [check_ruling(state, ruling, reply, "recheck") for ruling in own]
    holders = [each for each in checked if each.judgement.stance == "open"]
    closers = [each for each in checked if each not in holders and not each.objection]
    short = "" if holders else shortfall(state, finding.families, closers)
    for each in checked:
        objection = "" if each in holders else each.objection or short
        finding_list.note(name, each.judgement, f"not accepted: {objection}" if objection else "")
    if holders:
        shown = [each.place for each in holders if each.place and each.place.side == "new"]
        if shown and finding.evidence == "none":
            finding_list.move(name, shown[0])
        earlier = {
            each.round
            for each in finding.rulings
            if each.role == "recheck" and each.stance == "open"
        }
        finding_list.update(
            name, held_on=state.code_version, deadlocked=len(earlier) + 2 >= _ROUNDS
        )
    elif not short:
        fixed = any(each.judgement.stance == "fixed" for each in closers)
        finding_list.close(name, "fixed" if fixed else "withdrawn", closers[0].judgement.reason)


def _reopen_restated(
    state: ReviewState, answers: Sequence[Answered[Statement]], asked: set[str]
) -> None:
    """Reopen each fixed finding that a voting seat remembers, and says is back."""
    finding_list = state.finding_list
    for answer in answers:
        if answer.label in state.advisory:
            continue
        for ruling in answer.value.rulings:
            if ruling.stance != "open" or ruling.id in asked:
                continue
            finding = finding_list.findings.get(ruling.id)
            if finding and finding.status == "fixed" and not finding.by_code:
                judgement, _ = finding_list.judgement(ruling, answer, "recheck")
                finding_list.reopen(ruling.id, judgement)
                finding_list.update(ruling.id, held_on=state.code_version)
