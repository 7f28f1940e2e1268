"""The prompts of `so audit`. Every round starts with the same head, so that a prefix cache can serve it."""

import json
from collections.abc import Iterator, Mapping, Sequence

from second_opinion.model.evidence import CommandRun
from second_opinion.model.inputs import ReviewInputs
from second_opinion.prompts import Quoter, Wording, evidence, paragraphs, reviewer
from second_opinion.protocols.audit.result import TASK, AuditPosition, Blocker, Brief, Unmet

wording = Wording(__file__)

_CLIPPED = 1500  # of each thing that a seat said, when it is shown to the others


def head(
    brief: Brief,
    inputs: ReviewInputs,
    command: CommandRun | None,
    quote: Quoter,
    script_seconds: float,
) -> str:
    """Write the task and the raw sources.

    It holds nothing of the author's: no context, rules or commit messages.
    """
    return paragraphs(
        wording("audit", task=TASK),
        wording("claims") if brief.kind != "code" else "",
        wording("code") if brief.kind != "claim" else "",
        wording("script", seconds=f"{script_seconds:g}") if script_seconds else "",
        wording("high") if brief.risk == "high" else "",
        quote("note", brief.note) if brief.note else "",
        quote("task", brief.task),
        quote("user-words", brief.user_words) if brief.user_words else "",
        *(quote("expected", each) for each in brief.expect),
        *(quote("source-of-truth", each.text, path=each.name) for each in brief.canonical),
        *evidence.sources(inputs.evidence, quote),
        reviewer.whole(inputs.target.files, quote),
        reviewer.withheld(inputs.target, quote),
        reviewer.command(command, quote),
    )


def cross(
    brief: Brief,
    rounds: Sequence[Sequence[AuditPosition]],
    blockers: Sequence[Blocker],
    unmet: Sequence[Unmet],
) -> str:
    quote = Quoter()  # a new suffix: the seats have seen the head's
    return paragraphs(
        wording("cross"),
        *(
            block
            for positions in rounds
            for position in positions
            for block in _position(position, quote)
        ),
        *(_blocker(each, quote) for each in blockers),
        quote("open-issues", "\n".join(each.text for each in unmet)) if unmet else "",
        *(quote("author-says", each) for each in brief.author),
    )


def closing(shape: Mapping[str, object], audit_id: str, *, seat: str, flaw: str) -> str:
    example = json.dumps({**shape, "audit_id": audit_id}, separators=(",", ":"))
    return paragraphs(
        wording("seat", label=seat) if seat else "",
        wording("retry", flaw=flaw) if flaw else "",
        wording("reply", shape=example),
    )


def _position(position: AuditPosition, quote: Quoter) -> Iterator[str]:
    fields = {
        "Verdict": position.verdict,
        "Blockers": ", ".join(position.p0) or "none",
        "Evidence": position.evidence,
        "Quote": f"{position.file}:{position.line} {position.quote}"
        if position.quote
        else "none that could be found",
        "Verified": position.verified,
        "Anchor": position.anchor,
        "Unanchored": "; ".join(position.unanchored_claims),
        "Conflicts": position.lit_conflicts,
        "Changed because": position.delta,
    }
    lines = (f"{name}: {value[:_CLIPPED]}" for name, value in fields.items() if value)
    yield quote("position", "\n".join(lines), by=position.by, round=str(position.round))
    if test := position.trial:
        yield quote("script", test.script[: 4 * _CLIPPED], by=position.by, outcome=test.summary)
        if test.outcome == "failed":
            yield quote("output", test.output[-_CLIPPED:], by=position.by)


def _blocker(blocker: Blocker, quote: Quoter) -> str:
    found = f"Quote: {blocker.quote[:_CLIPPED]}" if blocker.quote else "Its quote was not found."
    about = {
        "id": blocker.id,
        "file": blocker.file,
        "line": str(blocker.line),
        "status": blocker.status,
    }
    return quote("blocker", f"{blocker.title}\n{found}", **about)
