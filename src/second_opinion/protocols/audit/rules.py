"""When an audit has converged, and when it goes on. Code decides; no model's prose does."""

from collections.abc import Iterable, Iterator, Sequence

from second_opinion.model.evidence import CommandRun
from second_opinion.protocols.audit.result import (
    AuditKind,
    AuditPosition,
    Blocker,
    Brief,
    Depth,
    Rule,
    Unmet,
)

MAX_CALLS = 18
ROUNDS: dict[Depth, int] = {"quick": 1, "standard": 2, "deep": 3, "adaptive": 3}

# Only rounds in which every seat gave a valid verdict, in the panel's order.
Rounds = Sequence[Sequence[AuditPosition]]


def unmet(rounds: Rounds, kind: AuditKind, command: CommandRun | None) -> list[Unmet]:
    """Every condition that the last round fails. It has converged if there is none."""
    now, first, previous = rounds[-1], rounds[0], rounds[max(len(rounds) - 2, 0)]
    approving = [each for each in now if each.approves]
    flipped = [
        each
        for each, was in zip(now, previous, strict=True)
        if _is_content(each) and not _is_content(was)
    ]
    silent = [
        each
        for each, *before in zip(now, first, previous, strict=True)
        if _is_content(each) and not all(map(_is_content, before)) and not each.delta
    ]
    return [
        *_of("approval", "Not approved by", (each for each in now if not each.approves)),
        *_of(
            "evidence",
            "No figure in the evidence of",
            (s for s in approving if not any(map(str.isdigit, s.evidence))),
        ),
        *_of(
            "evidence",
            "No quote was found behind the approval of",
            (each for each in approving if not each.quote),
        ),
        *(_code_gate(now, command) if kind != "claim" else ()),
        *(
            [Unmet("command", "The command given with --run failed.")]
            if command and not command.passed
            else ()
        ),
        *_of(
            "claim",
            "Not every claim is anchored for",
            (s for s in now if kind != "code" and not _is_anchored(s)),
        ),
        *_of("flip", "A further round must confirm the change of position of", flipped),
        *_of("delta", "No reason was stated for the change of position of", silent),
    ]


def goes_on(depth: Depth, number: int, open_rules: Sequence[Unmet], shared: Sequence[str]) -> bool:
    """A fixed depth runs all its rounds. `adaptive` stops once settled, and spends a third only to confirm a flip."""
    if number >= ROUNDS[depth] or depth != "adaptive":
        return number < ROUNDS[depth]
    arguable = {each.rule for each in open_rules} - {"command"}
    if shared or not arguable:
        return False
    return number == 1 or ("flip" in arguable and arguable <= {"flip", "delta"})


def shared_blockers(blockers: Iterable[Blocker], seats: int) -> tuple[str, ...]:
    return tuple(each.id for each in blockers if each.quote and len(each.held_by) == seats)


def minority(positions: Sequence[AuditPosition]) -> tuple[AuditPosition, ...]:
    """The smaller camp, or in a tie those who object. Nobody, if all agree."""
    camps = [tuple(each for each in positions if each.approves == side) for side in (False, True)]
    return min(camps, key=len)


def escalation(brief: Brief, open_rules: Sequence[Unmet], shared: Sequence[str]) -> str:
    """Why a quick audit is not enough, if so."""
    if brief.depth != "quick" or shared:
        return ""
    if goes_on("adaptive", 1, open_rules, shared):
        return "One round did not settle it, and cross-examination may."
    return "The risk is high, and nobody was cross-examined." if brief.risk == "high" else ""


def _code_gate(now: Sequence[AuditPosition], command: CommandRun | None) -> Iterator[Unmet]:
    yield from _of(
        "code", "The code is not verified by", (each for each in now if each.verified != "pass")
    )
    trials = {each.by: each.trial.outcome for each in now if each.trial}
    yield from _of(
        "script", "The code failed the script of", (s for s in now if trials.get(s.by) == "failed")
    )
    if not command and not trials:
        yield Unmet(
            "command", "Nothing was run, and a seat's word that the code works does not count."
        )
    elif not command and set(trials.values()) == {"vacuous"}:
        yield Unmet("script", "No script tested the code under audit.")


def _is_anchored(position: AuditPosition) -> bool:
    return position.anchor == "anchored" and not position.unanchored_claims


def _is_content(position: AuditPosition) -> bool:
    """Dropping a doubt about a claim or the code is a change of position, just as dropping a rejection is."""
    return (
        position.approves
        and position.verified != "fail"
        and (not position.anchor or _is_anchored(position))
    )


def _of(rule: Rule, lead: str, positions: Iterable[AuditPosition]) -> Iterator[Unmet]:
    if labels := ", ".join(each.by for each in positions):
        yield Unmet(rule, f"{lead} {labels}.")
