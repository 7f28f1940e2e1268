"""`so audit` as Markdown."""

from collections.abc import Iterator

from second_opinion.protocols.audit.result import AuditPosition, AuditResult, Blocker
from second_opinion.text.escaping import fenced, inline, quoted
from second_opinion.text.parts import (
    byline,
    citation,
    command,
    count,
    listed,
    not_reviewed,
    notices,
    panel_key,
    seat_line,
    spent,
)

_TASK = 300


def blocks(result: AuditResult) -> Iterator[str]:
    yield f"# Audit: {result.terminal_state}"
    yield inline(result.reason if result.budget else f"Nobody was asked: {result.reason}")
    if not (budget := result.budget):
        yield from notices(result)
        return
    yield f"Task: {inline(result.task[:_TASK])}{'…' * (len(result.task) > _TASK)}"
    setting = f"{result.audit_kind}, {result.depth}, {result.risk} risk"
    yield byline(result, f"target: {inline(result.target)}", setting, spent(result.usage))
    invalid = f"; {count(budget.invalid_results, 'invalid reply', 'invalid replies')}" * bool(
        budget.invalid_results
    )
    rounds = f"{budget.rounds} of {count(budget.max_rounds, 'round')}"
    yield f"Used {rounds} and {budget.calls} of {budget.max_calls} calls{invalid}."
    yield from notices(result)
    yield "\n".join(f"- {seat_line(seat)}" for seat in result.seats)
    yield from command(result.command)
    yield from listed("## Why it did not converge", (inline(each.text) for each in result.unmet))
    yield from listed("## Blockers", map(_blocker, result.blockers))
    yield from listed("## Unanchored claims", map(inline, result.unanchored_claims))
    yield (
        "The claims need a person's sign-off: agreement among models is no evidence."
        * result.needs_expert_signoff
    )
    yield from listed(
        "## Minority",
        (f"{inline(s.by)}, **{s.verdict}**: {inline(s.evidence)}" for s in result.minority),
    )
    yield "## Positions" if result.positions else ""
    for label in dict.fromkeys(stand.by for stand in result.positions):
        yield from _position([stand for stand in result.positions if stand.by == label])
    yield from not_reviewed(result.not_reviewed)
    yield f"Next: {step}" if (step := _next_step(result)) else ""
    yield from panel_key(result)


def _blocker(blocker: Blocker) -> str:
    place = (
        citation(blocker.file, blocker.line, blocker.quote)
        if blocker.quote
        else " (quote not found)"
    )
    who = (
        f"Held by {', '.join(blocker.held_by)}"
        if blocker.held_by
        else f"Not restated by {blocker.raised_by[0]}"
    )
    return f"{blocker.id}: {inline(blocker.title)}{place}. {inline(who)}."


def _position(stands: list[AuditPosition]) -> Iterator[str]:
    """A seat's last verdict in full, and the way there."""
    last = stands[-1]
    yield f"### {inline(last.by)}: {', then '.join(each.verdict for each in stands)}"
    yield quoted(last.evidence)
    facts = {
        "Quote": f"found{citation(last.file, last.line, last.quote)}"
        if last.quote
        else "not found",
        "Blockers": ", ".join(last.p0),
        "Code, by its reading": last.verified,
        "Claims": {"partial": "partly anchored", "none": "not anchored"}.get(
            last.anchor, last.anchor
        ),
        "Changed because": inline(last.delta),
        "Sources in conflict": inline(last.lit_conflicts),
        "Lesser points": inline("; ".join(last.p1)),
        "Recommends": inline(last.recommend),
    }
    yield "\n".join(f"- {name}: {value}" for name, value in facts.items() if value)
    if trial := last.trial:
        yield from (trial.summary, quoted(fenced(trial.script, "sh")))
        yield (
            quoted(fenced(trial.output))
            if trial.outcome == "failed" and trial.output.strip()
            else ""
        )


def _next_step(result: AuditResult) -> str:
    if result.terminal_state in ("INFRASTRUCTURE_BLOCKED", "INVALID_AUDIT"):
        return "mend the cause above, and audit again. This is no finding that all is well."
    if result.shared_blockers:
        return "fix the blockers, and audit again."
    if result.escalate:
        return f"escalate with `--depth deep`. {result.escalate}"
    if result.needs_expert_signoff and len(result.unmet) == 1:
        return "have a person who knows the field sign off the claims, or give a source with `--canonical`."
    return (
        "weigh the points above yourself. Do not build on this work until you have."
        if result.unmet
        else ""
    )
