"""Draws the result from a case: which replies count, what they cover, and the verdict."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add
from typing import Any

from msgspec.structs import asdict, replace

from second_opinion.findings.finding_list import rank
from second_opinion.masking import sanitize
from second_opinion.model.reply import Answered, Failed
from second_opinion.model.reported import Reported, Role
from second_opinion.model.result import SeatReport, opinion_of
from second_opinion.protocols.review.coverage import coverage, flaw, passed_over
from second_opinion.protocols.review.result import ReviewResult, Strength
from second_opinion.protocols.review.state import Reply, ReviewState
from second_opinion.protocols.review.verdict import decide
from second_opinion.target.files import safe_path_text
from second_opinion.text.names import counting_withheld, join_names


def conclude(case: ReviewState, mode: str) -> ReviewResult:
    case.session.keep("basis", replace(case.basis, command=sanitize(case.basis.command)))
    number = case.session.begin().number
    docket, earlier, target = case.docket, case.earlier, case.basis.target
    findings = [
        _finished(case, finding, number) for finding in sorted(docket.findings.values(), key=rank)
    ]
    covered = replace(earlier.coverage, parts=()) if earlier and mode == "cross" else coverage(case)
    unheard = mode == "cross" and bool(case.replies) and not any(map(_is_whole, case.replies))
    verdict, reason = decide(findings, covered, case.command, unheard=unheard)
    answering = set(case.families().values()) if case.pieces else set()
    return ReviewResult(
        mode=mode,
        verdict=verdict,
        reason=counting_withheld(reason, target.omitted),
        notices=_inabilities(case),
        needs_person=any(finding.deadlocked and finding.blocking for finding in findings),
        single_vendor=len(answering) == 1 if case.pieces or not earlier else earlier.single_vendor,
        target=target.description,
        root=safe_path_text(target.revision.root),
        digest=target.digest,
        fail_on=case.basis.fail_on,
        min_families=case.basis.min_families,
        findings=tuple(finding for finding in findings if finding.evidence != "none"),
        unsettled=tuple(finding for finding in findings if finding.evidence == "none"),
        advisory=tuple(
            replace(_finished(case, finding, number), blocking=False) for finding in docket.advisory
        ),
        dropped=tuple(docket.dropped),
        strengths=_strengths(case),
        seats=_reports(case, ((None, reply) for reply in case.replies)),
        further_calls=_reports(case, case.further),
        coverage=covered,
        command=case.command,
        last_number=docket.last_number,
        change=tuple(replace(file, text=None) for file in target.files),
    )


def _is_whole(reply: Reply) -> bool:
    return isinstance(reply, Answered) and not reply.loss


def _finished(case: ReviewState, finding: Reported, number: int) -> Reported:
    current = finding.status == "open" or not finding.excerpt
    return replace(
        finding,
        blocking=case.docket.blocks(finding),
        excerpt=case.excerpt(finding) if current else finding.excerpt,
        rulings=tuple(replace(each, round=each.round or number) for each in finding.rulings),
        held_on=finding.held_on or case.state,
        raised_in=finding.raised_in or number,
        closed_in=number if finding.closed_in == 0 else finding.closed_in,
    )


def _inabilities(case: ReviewState) -> tuple[str, ...]:
    replies = (*case.replies, *(reply for _, reply in case.further))
    answers = {
        each.label: each
        for each in replies
        if isinstance(each, Answered) and each.value.could_not_review
    }
    return tuple(
        f"{label} could not review: {' '.join(case.docket.prose(each.value.could_not_review, each).split())}"
        for label, each in answers.items()
    )


def _strengths(case: ReviewState) -> tuple[Strength, ...]:
    said: dict[str, dict[str, None]] = {}
    left = dict.fromkeys((reply.label for reply in case.replies), 5)
    for reply in (reply for reply in case.replies if isinstance(reply, Answered)):
        for text in reply.value.strengths[: left[reply.label]]:
            said.setdefault(case.docket.prose(text, reply), {})[reply.label] = None
            left[reply.label] -= 1
    return tuple(Strength(text, tuple(labels)) for text, labels in said.items())


def _reports(
    case: ReviewState, replies: Iterable[tuple[Role | None, Reply]]
) -> tuple[SeatReport, ...]:
    grouped: dict[tuple[Role | None, str], list[Reply]] = {}
    for role, reply in replies:
        grouped.setdefault((role, reply.label), []).append(reply)
    return tuple(_report(case, role, own) for (role, _), own in grouped.items())


def _report(case: ReviewState, role: Role | None, replies: Sequence[Reply]) -> SeatReport:
    seen = [] if role else [each for each in case.seen if each.reply.label == replies[0].label]
    answers = [reply for reply in replies if isinstance(reply, Answered)]
    flaws = [flaw(each) for each in seen if isinstance(each.reply, Answered)] or [
        each.loss for each in answers
    ]
    skipped = [] if any(flaws) or len(answers) < len(replies) else passed_over(case, seen)
    failure = next((reply for reply in replies if isinstance(reply, Failed)), None)
    if not answers:
        status = "failed"
    elif skipped:
        flaws.append(f"it did not name {join_names(skipped, 3)} as reviewed")
        status = "partial" if any(each.named or each.claims for each in seen) else "invalid"
    elif flaws.count("") == len(replies):
        status = "complete"
    else:
        status = "partial" if "" in flaws or any(answer.loss for answer in answers) else "invalid"
    started = min(reply.started for reply in replies)
    fields: dict[str, Any] = asdict(opinion_of(failure or answers[0])) | {
        "output": "",
        "status": status,
        "loss": next(filter(None, flaws), ""),
        "started": started,
        "seconds": round(max(reply.started + reply.seconds for reply in replies) - started, 1),
        "usage": reduce(add, (reply.usage for reply in replies)),
        "files_read": tuple(
            dict.fromkeys(path for answer in answers for path in answer.files_read)
        ),
    }
    return SeatReport(
        **fields,
        role=role,
        advisory=replies[0].label in case.advisory,
        dropped=0
        if role
        else sum(replies[0].label in each.raised_by for each in case.docket.dropped),
        reviewed=tuple(dict.fromkeys(path for answer in answers for path in case.named(answer))),
    )
