"""The rules of `so check`. Code decides each of them; no model's prose does."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from second_opinion.findings.fields import says_nothing
from second_opinion.findings.finding_list import Locate
from second_opinion.model.evidence import CommandRun
from second_opinion.model.finding import Place, Ruling
from second_opinion.model.result import Verdict
from second_opinion.protocols.check.result import Check, CheckRuling

MAX_ROUNDS = 4
MAX_DISPUTES = 2


def weigh(ruling: Ruling, locate: Locate, by: str, number: int) -> CheckRuling:
    """A ruling needs a quote that is found. What is missing has none, so a fail may name a real file instead."""
    word = CheckRuling(
        by=by,
        round=number,
        stance="pass" if ruling.stance == "pass" else "fail",
        reason=ruling.reason,
    )
    place = locate(ruling.file, ruling.line, ruling.quote)
    if isinstance(place, Place):
        word = replace(word, file=place.file, line=place.line, quote=place.quote, side=place.side)
    elif word.stance == "fail" and place.file and not any(map(str.isalnum, ruling.quote)):
        word = replace(word, file=place.file, line=ruling.line)
    else:
        return replace(word, void=place.reason)
    return (
        replace(word, void="it gives no reason")
        if word.stance == "pass" and says_nothing(word.reason)
        else word
    )


def flaw(due: Sequence[Check], words: dict[str, CheckRuling]) -> str:
    """Why one seat's rulings are not a whole answer."""
    if missing := [check.id for check in due if check.id not in words]:
        return f"no ruling on {', '.join(missing)}"
    return next(
        (
            f"its ruling on {name} does not count: {word.void}"
            for name, word in words.items()
            if word.void
        ),
        "",
    )


def settle(check: Check, words: Sequence[CheckRuling], number: int, *, whole: bool) -> Check:
    """One fail stands, whatever else happened. A pass needs a round in which every seat answered in full."""
    stances = {word.stance for word in words if not word.void}
    heard = replace(check, rulings=(*check.rulings, *words))
    if "fail" in stances:
        disputed = check.disputed + (check.status == "fail" and _is_rebutted(check))
        return replace(
            heard, status="fail", split="pass" in stances, disputed=disputed, ruled_in=number
        )
    return replace(heard, status="pass", split=False, ruled_in=number) if whole else heard


def reopen(check: Check, locate: Locate, *, edited: bool) -> Check:
    """A pass stands until the target is `edited`, there is new evidence, or other text that it quoted changes."""
    if check.status != "pass":
        return check
    if check.rulings[-1].stance == "rebuttal":
        return replace(check, status="unjudged", reopened="there is new evidence")
    if edited:
        return replace(check, status="unjudged", reopened="the target was edited")
    grounds = [
        word for word in check.rulings if word.round == check.ruled_in and word.stance == "pass"
    ]
    if any(_has_changed(word, locate) for word in grounds):
        return replace(check, status="unjudged", reopened="the text that it quoted changed")
    return check


def decide(
    checks: Sequence[Check], gap: str, number: int, command: CommandRun | None
) -> tuple[Verdict, str]:
    """`gap` says why this round fell short. Then only a fail that is new in it gives a verdict."""
    failing = [check for check in checks if check.status == "fail"]
    if failing and (not gap or any(check.ruled_in == number for check in failing)):
        return "block", f"{_ids(failing)} failed. {gap}".strip()
    if gap:
        return "inconclusive", gap
    if unjudged := [check for check in checks if check.status == "unjudged"]:
        return "inconclusive", f"Nobody has judged {_ids(unjudged)}."
    if command and not command.passed:
        return "inconclusive", "The command given with --run failed."
    if overridden := [check for check in checks if check.status == "overridden"]:
        return (
            "pass",
            f"No check fails, except for {_ids(overridden)}, which the user has overridden.",
        )
    return "pass", "Every check passed."


def impasse(checks: Sequence[Check], rounds_used: int) -> str:
    """Why no reviewer may be called again, if so."""
    if stuck := [
        check for check in checks if check.status == "fail" and check.disputed >= MAX_DISPUTES
    ]:
        return f"{_ids(stuck)} failed in spite of {MAX_DISPUTES} rebuttals."
    return f"All {MAX_ROUNDS} rounds are used." if rounds_used >= MAX_ROUNDS else ""


def _is_rebutted(check: Check) -> bool:
    since = takewhile(lambda word: word.round > check.ruled_in, reversed(check.rulings))
    return any(word.stance == "rebuttal" for word in since)


def _has_changed(word: CheckRuling, locate: Locate) -> bool:
    place = locate(word.file, word.line, word.quote)
    return not isinstance(place, Place) or (place.file, place.side, place.quote) != (
        word.file,
        word.side,
        word.quote,
    )


def _ids(checks: Sequence[Check]) -> str:
    return ", ".join(check.id for check in checks)
