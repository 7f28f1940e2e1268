"""Dismissals, withdrawals and rejections: how long each holds, and how seats are told of it."""

from collections.abc import Iterable, Mapping, Sequence

from second_opinion.errors import UsageError
from second_opinion.findings.fields import gives_reason
from second_opinion.findings.finding_list import FindingList
from second_opinion.masking import sanitize
from second_opinion.model.finding import SEVERITIES, Place, Ruling, Statement, at_least
from second_opinion.model.memory import Dismissal
from second_opinion.model.reply import Answered
from second_opinion.model.reported import AUTHOR, CODE, Judgement, Reported
from second_opinion.prompts import paragraphs
from second_opinion.prompts.listing import Spot
from second_opinion.protocols.review.closing import families_needed
from second_opinion.protocols.review.following import UNKNOWN_VERSION, is_new
from second_opinion.protocols.review.prompts import spots, wording
from second_opinion.protocols.review.readers import judge_hash
from second_opinion.protocols.review.state import ReviewState

_OVERRULING = ("dispute", "withdrawn", "older")
_TOO_FEW = "Too few of this panel's families closed it, for those that have raised it."
_NEAR = 5  # lines
_SHOWN = 60
_GIST = 600


def checked_dismissals(given: Mapping[str, str], finding_list: FindingList) -> list[Dismissal]:
    """Read `--dismiss`. Naming a dismissed finding again is no error, so that a command can be repeated."""
    statuses = {each.id: each.status for each in finding_list.findings.values()}
    dismissals = [Dismissal(name.strip().upper(), reason.strip()) for name, reason in given.items()]
    for each in dismissals:
        if statuses.get(each.id) not in ("open", "dismissed"):
            still_open = ", ".join(name for name, status in statuses.items() if status == "open")
            raise UsageError(
                f"--dismiss {each.id}: no such finding is open. Open: {still_open or 'none'}."
            )
        if not each.reason:
            raise UsageError(
                f'--dismiss {each.id} needs a reason, as in: --dismiss {each.id}="accepted risk"'
            )
    return dismissals


def dismiss(finding_list: FindingList, dismissals: Iterable[Dismissal]) -> None:
    """Dismiss each finding that is open."""
    for each in dismissals:
        finding = finding_list.findings.get(each.id)
        if finding and finding.status == "open":
            said = Judgement(
                by=each.by or AUTHOR,
                role="author",
                stance="dismissed",
                reason=sanitize(each.reason),
            )
            finding_list.note(each.id, said)
            finding_list.close(each.id, "dismissed")


def review_decisions(state: ReviewState) -> list[str]:
    """Mark the decisions that still hold, and return the IDs of the findings that this reopens.

    What seats decided lasts while those seats are on the panel and are enough, and the code that
    they quoted is unchanged. A person's dismissal always does.
    """
    finding_list = state.finding_list
    labels = {each.label for each in state.session.panel.voting}
    reopened = []
    for finding in list(finding_list.findings.values()):
        is_fixed = finding.status == "fixed"
        if not (is_fixed or _is_overruled(finding_list, finding)) or not _is_found(state, finding):
            continue
        reason = ""
        if _has_too_few_judges(state, finding):
            if labels.isdisjoint(finding.raised_by):
                continue  # other seats read this code afresh, and are not bound
            reason = _TOO_FEW
        elif is_fixed:
            continue
        elif any(map(finding_list.has_lost_grounds, _overrulings(finding)[-1:])):
            reason = "The code on which it was overruled has changed."
        if reason:
            _reopen(finding_list, finding, reason)
            reopened.append(finding.id)
        elif finding.status != "open":
            finding_list.decided.add(finding.id)
    return reopened


def reopen_outweighed(state: ReviewState) -> list[str]:
    """Reopen what seats overruled, if it is raised again by further families or on new code."""
    finding_list = state.finding_list
    reopened = []
    for before in state.recall.memory.findings:
        if before.id not in finding_list.decided:
            continue
        finding = finding_list.findings[before.id]
        cited = [place for place in finding.support if place not in before.support]
        if _has_too_few_judges(state, finding):
            _reopen(finding_list, finding, _TOO_FEW)
        elif any(is_new(state, place) for place in cited):
            _reopen(finding_list, finding, "It is raised again, on code that is new.")
        else:
            continue
        reopened.append(finding.id)
    return reopened


def _has_too_few_judges(state: ReviewState, finding: Reported) -> bool:
    """Say whether too few of the seats that closed a finding are on the panel to close it now."""
    seats = state.recall.memory.judges.get(finding.id)
    if not seats:  # the oldest runs kept none
        return False
    seated = {judge_hash(each.seat) for each in state.session.panel.everyone}
    backers = len(state.finding_list.blocking_families(finding))
    return len(seated.intersection(seats)) < families_needed(state, backers)


def _reopen(finding_list: FindingList, finding: Reported, reason: str) -> None:
    gravest = min((each.severity for each in finding.positions), key=SEVERITIES.index)
    # A fix goes back to the seats that raised the finding, and anything else to a verifier.
    held_on = UNKNOWN_VERSION if finding.status == "fixed" else ""
    finding_list.update(finding.id, severity=gravest, older=False, held_on=held_on)
    finding_list.reopen(finding.id, Judgement(by=CODE, role="script", stance="back", reason=reason))
    finding_list.decided.discard(finding.id)


def judges(state: ReviewState) -> dict[str, tuple[str, ...]]:
    """Return, for each finding that stands overruled or fixed, the seats that last did so."""
    seats = {each.label: judge_hash(each.seat) for each in state.session.panel.everyone}
    known = state.recall.memory.judges
    found = {name: known[name] for name in known.keys() - state.finding_list.findings.keys()}
    for finding in state.finding_list.findings.values():
        if finding.status == "fixed":
            said = [each for each in finding.rulings if each.role == "recheck" and not each.effect]
        elif _is_overruled(state.finding_list, finding):
            said = _overrulings(finding)
        else:
            continue
        now = tuple(seats[each.by] for each in said if not each.round)
        found[finding.id] = now or known.get(finding.id, ())
    return found


def _is_overruled(finding_list: FindingList, finding: Reported) -> bool:
    if finding.status != "open":
        return finding.status in ("rejected", "withdrawn")
    raised = any(at_least(each.severity, finding_list.fail_on) for each in finding.positions)
    return raised and not finding_list.blocks(finding)


def _overrulings(finding: Reported) -> list[Judgement]:
    return [
        each
        for each in finding.rulings
        if each.stance in _OVERRULING and not each.effect.startswith(("no effect", "not accepted"))
    ]


def _is_found(state: ReviewState, cited: Reported) -> bool:
    return isinstance(state.index.locate(cited.file, cited.line, cited.quote), Place)


def shown(state: ReviewState) -> str:
    """Write out the decisions with their reasons, naming nobody. Those in the change's files go first."""
    decided = state.finding_list.decisions()[::-1]
    decided.sort(key=lambda finding: finding.file not in state.recall.files)
    blocks = []
    for finding in decided[:_SHOWN]:
        closings = [each for each in finding.rulings if each.stance == "dismissed"]
        closings = closings or _overrulings(finding)
        lines = [finding.title, finding.detail[:_GIST], f"Quote: {finding.quote[:_GIST]}"]
        lines += [f"Reason: {each.reason[:_GIST]}" for each in closings[-1:]]
        about = {"id": finding.id, "file": finding.file, "line": str(finding.line)}
        text = "\n".join(filter(None, lines))
        blocks.append(state.quote("decided", text, **about, status=finding.status))
    return paragraphs(wording("decisions"), *blocks) if blocks else ""


def may_restate(finding_list: FindingList, finding: Reported) -> list[str]:
    """Return the IDs of the decided findings that are close enough to be this one reworded.

    Letting a lesser fault stand is no decision about a blocking one.
    """
    return [
        decided.id
        for decided in finding_list.decisions()
        if at_least(decided.severity, finding_list.fail_on)
        and any(_is_near(one, other) for one in spots(finding) for other in spots(decided))
    ]


def _is_near(one: Spot, other: Spot) -> bool:
    return one.file == other.file and abs(one.line - other.line) <= _NEAR


def fold_restated(
    finding_list: FindingList, rulings: Sequence[tuple[Ruling, Answered[Statement]]]
) -> None:
    """Merge each finding that a verifier calls a decided one reworded into that one."""
    for ruling, answer in rulings:
        finding = finding_list.findings.get(ruling.id)
        if not finding or answer.loss or not gives_reason(ruling.reason):
            continue
        if finding.status == "open" and ruling.same_as in may_restate(finding_list, finding):
            judgement, _ = finding_list.judgement(ruling, answer, "verifier")
            finding_list.note(ruling.same_as, judgement, f"no effect: {ruling.id} restates it")
            finding_list.absorb(ruling.same_as, ruling.id)
