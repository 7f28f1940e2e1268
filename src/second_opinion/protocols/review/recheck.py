"""Did the fix land? An open finding goes back to the seats that raised it, once its code or its author speaks."""

import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from second_opinion.findings.replies import REVIEW, rulings
from second_opinion.model.family import seat_family, seated
from second_opinion.model.finding import Statement
from second_opinion.model.memory import Claim
from second_opinion.model.reply import Answered, Ask, Contract, Prompt, Reading
from second_opinion.model.reported import AUTHOR, Judgement, Reported
from second_opinion.model.seat import Panelist
from second_opinion.prompts import paragraphs, reviewer
from second_opinion.prompts.listing import Listing
from second_opinion.protocols.review import decisions, prompts
from second_opinion.protocols.review.closing import check_ruling, families_needed, shortfall
from second_opinion.protocols.review.following import may_have_moved_on
from second_opinion.protocols.review.prompts import wording
from second_opinion.protocols.review.state import Reply, ReviewState, SeatBrief
from second_opinion.target.files import digest

if TYPE_CHECKING:
    from second_opinion.engine.scripts import Scripts

_STANCES = ("fixed", "open", "withdrawn")
_RULING = rulings(_STANCES, reviews=True)
_DISPUTED_ROUNDS = 2  # after which a person must decide
_REACH = 15

Asked = list[tuple[Reply, list[Reported]]]


def _read_either(default: Contract[Statement], answer: str) -> Reading[Statement]:
    """Read a later round's reply, which counts as a review with rulings or without."""
    if '"rulings"' in answer:
        return _RULING.read(answer)
    return (REVIEW if '"findings"' in answer else default).read(answer)


_MAY_REVIEW = Contract(partial(_read_either, _RULING), _RULING.schema)
_MAY_RULE = Contract(partial(_read_either, REVIEW), REVIEW.schema)


class Recheck:
    """The open findings that are due in this round, and what each seat is told."""

    def __init__(
        self, state: ReviewState, claims: Sequence[Claim], scripts: "Scripts | None"
    ) -> None:
        self._state = state
        self._claims = [each for each in claims if _hashed(each) not in state.heard]
        self._due = []
        for finding in state.finding_list.open():
            if self._is_due(finding):
                self._due.append(finding)
            else:
                state.finding_list.update(finding.id, held_on=state.recall.version)
        if scripts and state.recall.memory.findings:
            from second_opinion.protocols.review.prove import rerun

            self._due = rerun(state, self._due, scripts, fixed_too=bool(state.delta))

    def _is_due(self, finding: Reported) -> bool:
        if not finding.held_on:  # it was reopened for a verifier
            return False
        if may_have_moved_on(self._state, finding):
            return True
        # A deadlock is reopened by a change to the code, never by more talk.
        is_disputed = bool(self._claims_on(finding)) and not finding.deadlocked
        return is_disputed or finding.evidence == "none"

    def _claims_on(self, finding: Reported) -> list[Claim]:
        return [each for each in self._claims if finding.id in (self._named(each) or [finding.id])]

    def _named(self, claim: Claim) -> set[str]:
        named = claim.about or re.findall(r"(?<![A-Z0-9_])F[0-9]+(?![A-Z0-9_])", claim.text.upper())
        last = self._state.finding_list.last_number
        return {f"F{number}" for number in range(1, last + 1)}.intersection(named)

    def _own(self, panelist: Panelist) -> list[Reported]:
        """Return the due findings that the seat raised, or that an absent seat of its family did."""
        panel = self._state.session.panel
        if panelist.seat.advisory:
            return []
        present = {each.label for each in panel.voting}
        family = seat_family(panelist.seat, seated(panel))
        return [
            finding
            for finding in self._due
            if panelist.label in finding.raised_by
            or any(each.family == family and each.by not in present for each in finding.positions)
        ]

    def briefs(self) -> dict[Panelist, SeatBrief]:
        """Return the work of each seat that has any."""
        briefs = {}
        for panelist, files in self._state.recall.work.items():
            brief = self.reading_brief(panelist)._replace(files=files)
            if own := self._own(panelist):
                brief = brief._replace(own=self._findings(own), contract=_MAY_REVIEW)
                brief = brief._replace(task=self._task(panelist, _ruling_task(), own))
            if brief.files or brief.own:
                briefs[panelist] = brief
        return briefs

    def reading_brief(self, panelist: Panelist) -> SeatBrief:
        """Return what a seat is told when it only reviews."""
        state = self._state
        is_later = bool(state.recall.memory.version or state.recall.memory.findings)
        return SeatBrief(
            head=prompts.opening(state.inputs, state.command, state.quote),
            task=self._task(panelist, prompts.task(), ()),
            contract=_MAY_RULE if is_later else REVIEW,
        )

    def _task(self, panelist: Panelist, task: str, own: Sequence[Reported]) -> str:
        state = self._state
        general = [each.text for each in self._claims if not self._named(each)]
        # A seat that reads the change for the first time is not told what others have found.
        goes_on = state.recall.has_read_before(panelist)
        return paragraphs(
            wording("continued") if goes_on and state.recall.work[panelist] else "",
            task,
            *(state.quote("author-says", text) for text in general),
            decisions.shown(state),
            prompts.others(state.finding_list.open(), own, state.quote) if goes_on else "",
        )

    def _findings(self, findings: Sequence[Reported]) -> str:
        state = self._state
        plain = [
            file if file.text is None else replace(file, hunks=())
            for file in state.inputs.target.files
        ]
        said = []
        for claim in self._claims:
            if about := [each.id for each in findings if each.id in self._named(claim)]:
                said.append(state.quote("author-says", claim.text, about=", ".join(about)))
        listing = Listing(plain, state.read)
        return paragraphs(prompts.findings(findings, listing, state.quote, reach=_REACH), *said)

    def settle(self, replies: Sequence[Reply]) -> list[Reply]:
        """Apply the rulings, first asking others for absent seats. Return those stand-ins' replies."""
        state = self._state
        # A seat's findings went with its first part.
        first = {reply.label: reply for reply in reversed(replies)}
        asked = [
            (first[each.label], self._own(each))
            for each in state.session.panel.voting
            if each.label in first
        ]
        stand_ins = self._ask_stand_ins(asked)
        unheard = []
        for finding in self._due:
            about_it = [reply for reply, findings in (*asked, *stand_ins) if finding in findings]
            _settle(state, finding, about_it, self._claims_on(finding))
            if not any(isinstance(reply, Answered) for reply in about_it):
                unheard += self._claims_on(finding)
        state.heard += [_hashed(each) for each in self._claims if each not in unheard]
        answers = [reply for reply in replies if isinstance(reply, Answered)]
        _reopen_restated(state, answers, {finding.id for finding in self._due})
        return [reply for reply, _ in stand_ins]

    def _ask_stand_ins(self, asked: Asked) -> Asked:
        """Put a finding to other families where too few of its own are present to close it."""
        state = self._state
        session = state.session
        present = {reply.label: reply.family for reply, _ in asked if isinstance(reply, Answered)}
        absent = {reply.label for reply, _ in asked} - present.keys()
        able: dict[str, Panelist] = {}  # each family's first seat that has not failed
        for panelist in session.panel.voting:
            if panelist.label not in absent:
                expected = seat_family(panelist.seat, seated(session.panel))
                able.setdefault(present.get(panelist.label) or expected, panelist)
        work: dict[Panelist, list[Reported]] = {}
        for finding in self._due:
            answered = {
                present[reply.label]
                for reply, own in asked
                if finding in own and reply.label in present
            }
            taken = answered | {position.family for position in finding.positions}
            others = [panelist for family, panelist in able.items() if family not in taken]
            missing = max(families_needed(state, finding.families) - len(answered), 0)
            for panelist in others[:missing]:
                work.setdefault(panelist, []).append(finding)
        asks = [Ask(each, self._stand_in_prompt(each, work[each]), _RULING) for each in work]
        replies = session.run_round(session.affordable(asks))
        stand_ins = list(zip(replies, work.values(), strict=False))
        for reply, findings in stand_ins:
            state.further.append(("recheck", reply))
            names = ", ".join(finding.id for finding in findings)
            session.notices.append(
                f"{names} went to {reply.label}, of another family: a seat that raised it is absent."
            )
        return stand_ins

    def _stand_in_prompt(self, panelist: Panelist, findings: Sequence[Reported]) -> Prompt:
        task = self._task(panelist, paragraphs(_ruling_task(), wording("stand-in")), findings)
        return reviewer.prompt(self.reading_brief(panelist).head, task, self._findings(findings))


def _ruling_task() -> str:
    return paragraphs(
        wording("recheck", finding=wording("finding")),
        reviewer.rulings_shape(*_STANCES, reviews=True),
    )


def _hashed(claim: Claim) -> str:
    return digest([claim.text, *claim.about])[:12]


def _settle(
    state: ReviewState, finding: Reported, replies: Sequence[Reply], claims: Sequence[Claim]
) -> None:
    """Close a finding if enough families do so on good grounds, and nobody holds it open."""
    finding_list = state.finding_list
    name = finding.id
    for claim in claims:
        said = Judgement(by=AUTHOR, role="author", stance="replies", reason=claim.text)
        finding_list.note(name, said)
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
        disputed = _disputed_rounds(finding_list.findings[name]) >= _DISPUTED_ROUNDS
        finding_list.update(name, held_on=state.recall.version, deadlocked=disputed)
    elif not short:
        fixed = any(each.judgement.stance == "fixed" for each in closers)
        finding_list.close(name, "fixed" if fixed else "withdrawn", closers[0].judgement.reason)


def _disputed_rounds(finding: Reported) -> int:
    """Count the rounds in which a seat held the finding open against its author or another seat."""
    said = [each for each in finding.rulings if not each.effect]
    held = {each.round for each in said if (each.role, each.stance) == ("recheck", "open")}
    against = {each.round for each in said if each.stance in ("replies", "fixed", "withdrawn")}
    return len(held & against)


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
                finding_list.update(ruling.id, held_on=state.recall.version)
