"""Draws the result from a case: which replies count, what they cover, and the verdict."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add
from typing import Any

from msgspec.structs import asdict, replace

from second_opinion.context.files import shown
from second_opinion.findings.docket import Claim, rank
from second_opinion.findings.verdict import decide
from second_opinion.masking import clean
from second_opinion.model.finding import Statement
from second_opinion.model.reply import Answered, Failed
from second_opinion.model.result import opinion_of
from second_opinion.model.review import Coverage, Part, Reported, ReviewResult, Role, SeatReport, Strength
from second_opinion.model.target import Omitted
from second_opinion.protocols.case import Case, Reply


def conclude(case: Case, mode: str) -> ReviewResult:
    case.session.keep("basis", replace(case.basis, command=clean(case.basis.command)))
    number = case.session.begin().number
    docket, earlier, target = case.docket, case.earlier, case.basis.target
    findings = [_finished(case, finding, number) for finding in sorted(docket.findings.values(), key=rank)]
    coverage = replace(earlier.coverage, parts=()) if earlier and mode == "cross" else _coverage(case)
    unheard = mode == "cross" and bool(case.replies) and not case.families()
    verdict, reason = decide(findings, coverage, case.command, unheard=unheard)
    answering = set(case.families().values()) if case.pieces else set()
    return ReviewResult(
        mode=mode,
        verdict=verdict,
        reason=reason,
        needs_person=any(finding.deadlocked and finding.blocking for finding in findings),
        single_vendor=len(answering) == 1 if case.pieces or not earlier else earlier.single_vendor,
        target=target.description,
        root=shown(target.revision.root),
        digest=target.digest,
        fail_on=case.basis.fail_on,
        min_families=case.basis.min_families,
        findings=tuple(finding for finding in findings if finding.evidence != "none"),
        unsettled=tuple(finding for finding in findings if finding.evidence == "none"),
        advisory=tuple(replace(_finished(case, finding, number), blocking=False) for finding in docket.advisory),
        dropped=tuple(docket.dropped),
        strengths=_strengths(case),
        seats=_reports(case, ((None, reply) for reply in case.replies)),
        further_calls=_reports(case, case.further),
        coverage=coverage,
        command=case.command,
        last_number=docket.last_number,
        change=tuple(replace(file, text=None) for file in target.files),
    )


def _finished(case: Case, finding: Reported, number: int) -> Reported:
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


def _flaw(case: Case, reply: Answered[Statement], claims: Sequence[Claim]) -> str:
    """Why an answer is not a review."""
    if reply.loss:
        return reply.loss
    if claims:
        return "none of its findings quoted real code" if not any(claim.place for claim in claims) else ""
    return "" if case.earlier or _named(case, reply) else "it found nothing, and named no file of the target"


def _named(case: Case, reply: Answered[Statement]) -> list[str]:
    paths = {file.path for file in case.basis.target.files}
    resolved = (name if name in paths else case.index.resolve(name) for name in reply.value.reviewed)
    return [path for path in resolved if path and path in paths]


def _coverage(case: Case) -> Coverage:
    families: list[set[str]] = [set() for _ in case.pieces]
    parts = []
    for share, reply, claims in case.seen:
        counted = isinstance(reply, Answered) and reply.label not in case.advisory and not _flaw(case, reply, claims)
        if isinstance(reply, Answered) and counted:
            for index in share.pieces:
                families[index].add(reply.family)
        if files := tuple(dict.fromkeys(case.pieces[index].file for index in share.pieces)):
            parts.append(Part(seat=reply.label, files=files, counted=counted))
    needed = case.basis.min_families
    short: dict[str, int] = {}
    for piece, seen_by in zip(case.pieces, families, strict=True):
        if len(seen_by) < short.get(piece.file, needed):
            short[piece.file] = len(seen_by)
    wanted = "the 1 family" if needed == 1 else f"the {needed} families"
    gaps = (Omitted(file, f"valid reviews from {have} of {wanted} needed", True) for file, have in short.items())
    target = case.basis.target
    # What a later round did not send was covered before, and has not changed since.
    paths = [*(file.path for file in target.files), *(case.earlier.coverage.reviewed if case.earlier else ())]
    if case.earlier and not (paths or target.omitted):  # the change is wholly undone
        paths = [entry.file for entry in case.earlier.coverage.not_reviewed if entry.stops_pass]
    left_out = short.keys() | {entry.file for entry in target.omitted}
    return Coverage(
        reviewed=tuple(path for path in dict.fromkeys(paths) if path not in left_out),
        not_reviewed=(*gaps, *target.omitted),
        parts=tuple(parts),
    )


def _strengths(case: Case) -> tuple[Strength, ...]:
    said: dict[str, dict[str, None]] = {}
    left = dict.fromkeys((reply.label for reply in case.replies), 5)
    for reply in (reply for reply in case.replies if isinstance(reply, Answered)):
        for text in reply.value.strengths[: left[reply.label]]:
            said.setdefault(case.docket.prose(text, reply), {})[reply.label] = None
            left[reply.label] -= 1
    return tuple(Strength(text, tuple(labels)) for text, labels in said.items())


def _reports(case: Case, replies: Iterable[tuple[Role | None, Reply]]) -> tuple[SeatReport, ...]:
    grouped: dict[tuple[Role | None, str], list[Reply]] = {}
    for role, reply in replies:
        grouped.setdefault((role, reply.label), []).append(reply)
    return tuple(_report(case, role, own) for (role, _), own in grouped.items())


def _report(case: Case, role: Role | None, replies: Sequence[Reply]) -> SeatReport:
    claims = {id(reply): claims for _, reply, claims in case.seen}
    answers = [reply for reply in replies if isinstance(reply, Answered)]
    flaws = [_flaw(case, each, claims[id(each)]) if id(each) in claims else each.loss for each in answers]
    failure = next((reply for reply in replies if isinstance(reply, Failed)), None)
    valid = flaws.count("")
    partial = valid or any(answer.loss for answer in answers)
    started = min(reply.started for reply in replies)
    fields: dict[str, Any] = asdict(opinion_of(failure or answers[0])) | {
        "output": "",
        "status": "complete" if valid == len(replies) else "partial" if partial else "invalid" if answers else "failed",
        "loss": next(filter(None, flaws), ""),
        "started": started,
        "seconds": round(max(reply.started + reply.seconds for reply in replies) - started, 1),
        "usage": reduce(add, (reply.usage for reply in replies)),
        "files_read": tuple(dict.fromkeys(path for answer in answers for path in answer.files_read)),
    }
    return SeatReport(
        **fields,
        role=role,
        advisory=replies[0].label in case.advisory,
        dropped=0 if role else sum(replies[0].label in each.raised_by for each in case.docket.dropped),
        reviewed=tuple(dict.fromkeys(path for answer in answers for path in _named(case, answer))),
    )
