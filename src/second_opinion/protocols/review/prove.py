"""Ask the seat that raised a blocking finding to show it with a script."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from second_opinion.findings.replies import PROOFS
from second_opinion.model.evidence import ScriptRun
from second_opinion.model.finding import Statement
from second_opinion.model.reply import Ask, Conversation, Round
from second_opinion.model.reported import Judgement, Reported
from second_opinion.prompts import Quoter, evidence, paragraphs, reviewer
from second_opinion.protocols.review import prompts as review
from second_opinion.protocols.review.prompts import wording
from second_opinion.protocols.review.state import ReviewState

if TYPE_CHECKING:
    from second_opinion.engine.scripts import Scripts

# What differs between two runs that fail for one reason: line numbers, times, addresses and temporary names.
_NOISE = r"\bline \d+|(?<=\w\.)\w+(?::\d+)+|\d+(?:\.\d+)? ?(?:m?s|seconds)\b|duration_ms:? [\d.]+|0x[0-9a-f]+|/tmp/\S+"


def prove(
    case: ReviewState,
    names: Sequence[str],
    scripts: "Scripts",
    conversations: Mapping[str, Conversation],
) -> None:
    """Failing to reproduce a finding never clears it."""
    docket, session, quote = case.docket, case.session, Quoter()
    able = case.families()
    work: dict[str, list[Reported]] = {}
    for finding in (docket.findings[name] for name in names):
        if docket.blocks(finding) and finding.evidence == "quote" and able:
            work.setdefault(
                next(each for each in (*finding.raised_by, *able) if each in able), []
            ).append(finding)
    head = paragraphs(
        wording("prove", seconds=f"{scripts.timeout:g}"), review.intent(case.basis, quote)
    )
    after = {
        label: replace(conversation, turns=()) for label, conversation in conversations.items()
    }
    asks = [
        Ask(
            who,
            reviewer.prompt(head, review.findings(batch, case.listing, quote)),
            PROOFS,
            after.get(who.label),
        )
        for who in session.panel.voting
        for batch in case.batches(who, work.get(who.label, []), head)
    ]
    first = _try(case, asks, work, scripts)
    seats = {each.label: each for each in session.panel.voting}
    repairs = []
    for answer in first.answered:
        tried = {proof.id for proof in answer.value.proofs} & {
            finding.id for finding in work[answer.label]
        }
        failed = [
            paragraphs(f"{name}: {proof.summary}", *evidence.script_runs(name, proof, quote))
            for name in sorted(tried)
            if (proof := docket.findings[name].proof) and not proof.reproduced
        ]
        if failed:
            repairs.append(
                Ask(
                    seats[answer.label],
                    reviewer.prompt(wording("repair"), *failed),
                    PROOFS,
                    answer.conversation,
                )
            )
    _try(case, repairs, work, scripts)


def rerun(
    case: ReviewState, due: Sequence[Reported], scripts: "Scripts", *, fixed_too: bool
) -> list[Reported]:
    """Run saved scripts on the new code, and return the findings that still need a seat."""
    docket, left = case.docket, []
    fixed = [
        finding for finding in docket.findings.values() if fixed_too and finding.status == "fixed"
    ]
    for finding in (*due, *fixed):
        proof = finding.proof if finding.evidence == "reproduced" else None
        now = scripts.run(proof.script) if proof else None
        if proof and now and _gist(now) == _gist(proof.runs[0]):
            said = Judgement(
                by="so",
                role="script",
                stance="open",
                reason="The script still fails in the same way.",
            )
            (docket.note if finding.status == "open" else docket.reopen)(finding.id, said)
            docket.update(finding.id, held_on=case.state)
        elif finding.status == "open":
            # The seat is shown this run; the record keeps the one that reproduced it.
            if proof and now:
                outcome = f"The script {'now passes' if now.passed else 'fails differently'}."
                docket.note(
                    finding.id, Judgement(by="so", role="script", stance="changed", reason=outcome)
                )
                finding = replace(
                    finding, proof=replace(proof, runs=(now,), patch="", summary=outcome)
                )
            left.append(finding)
    return left


def _try(
    case: ReviewState,
    asks: Sequence[Ask[Statement]],
    work: Mapping[str, list[Reported]],
    scripts: "Scripts",
) -> Round[Statement]:
    docket, session = case.docket, case.session
    replies = session.run_round(session.affordable(asks, reserve=1))
    case.further += [("proof", reply) for reply in replies]
    for answer in replies.answered:
        wanted = {
            finding.id
            for finding in work[answer.label]
            if docket.findings[finding.id].evidence == "quote"
        }
        for proof in (proof for proof in answer.value.proofs if proof.id in wanted):
            outcome = scripts.trial(proof, answer.label)
            docket.update(
                proof.id, proof=outcome, evidence="reproduced" if outcome.reproduced else "quote"
            )
    return replies


def _gist(run: ScriptRun) -> tuple[str, str]:
    return run.outcome, re.sub(_NOISE, "", run.output)
