"""`so check` as Markdown."""

import re
from collections.abc import Iterator

from second_opinion.protocols.check.result import Check, CheckResult, CheckRuling
from second_opinion.text.escaping import code, inline
from second_opinion.text.parts import (
    byline,
    citation,
    command,
    listed,
    not_reviewed,
    notices,
    panel_key,
    seat_line,
    spent,
)

_STATUS = {"unjudged": "NOT JUDGED"}


def blocks(result: CheckResult) -> Iterator[str]:
    yield f"# Check: {_headline(result)}"
    yield from map(_unforged, (*_body(result, "##"), _next_step(result), *panel_key(result)))
    yield _verdict_line(result)


def section(result: CheckResult) -> str:
    """One round, for `--log`."""
    title = f"## Round {result.round}: {_headline(result)}"
    return (
        "\n\n".join(
            filter(None, (title, *map(_unforged, _body(result, "###")), _verdict_line(result)))
        )
        + "\n"
    )


def _headline(result: CheckResult) -> str:
    verdict = "A PERSON MUST DECIDE" if result.needs_person else result.verdict.upper()
    return verdict + " (single-vendor review)" * result.single_vendor


def _verdict_line(result: CheckResult) -> str:
    return (
        ""
        if result.verdict == "inconclusive" or result.cancelled
        else f"VERDICT: {result.verdict.upper()}"
    )


def _unforged(block: str) -> str:
    """Scripts grep for the verdict line, so its form appears nowhere else, not even inside a quote."""
    return re.sub(r"(?i)(?<=verdict)(?=:\s*(?:pass|block))", " ", block)


def _body(result: CheckResult, heading: str) -> Iterator[str]:
    yield inline(result.reason)
    yield byline(result, f"target: {inline(result.target)}", spent(result.usage))
    yield from notices(result)
    yield "\n".join(f"- {seat_line(seat)}" for seat in result.seats)
    yield from command(result.command)
    for check in result.checks:
        status = (
            _STATUS.get(check.status, check.status.upper()) + ", reviewers disagree" * check.split
        )
        yield f"{heading} {check.id} {status}: {inline(check.text)}"
        yield from _history(check, result)
    numbered = {check.id for check in result.checks}
    lesser = (f for f in result.findings if f.id not in numbered and f.raised_in == result.round)
    lines = (
        f"{f.id} ({f.severity}): {inline(f.title)}{citation(f.file, f.line, f.quote)}"
        for f in lesser
    )
    yield from listed(f"{heading} Findings that do not block", lines)
    dropped = (
        f"{inline(each.title)} ({inline(', '.join(each.raised_by))}): {each.reason}"
        for each in result.dropped
    )
    yield from listed(f"{heading} Dropped", dropped)
    yield from not_reviewed(result.not_reviewed, heading)


def _history(check: Check, result: CheckResult) -> Iterator[str]:
    """Both sides in full while a check is contested; else only what is new."""
    contested = check.status in ("fail", "overridden")
    words = [word for word in check.rulings if contested or word.round == result.round]
    if check.reopened and (words or check.status == "unjudged"):
        yield f"Reopened after a pass, because {check.reopened}."
    yield "\n".join(f"- {_line(word, result)}" for word in words)
    if check.status == "pass" and not words:
        yield f"Passed in round {check.ruled_in}."


def _line(word: CheckRuling, result: CheckResult) -> str:
    when = f", round {word.round}" if result.round > 1 else ""
    void = f" _Not counted: {word.void}._" if word.void else ""
    said = f"{inline(word.reason)}{citation(word.file, word.line, word.quote)}{void}"
    return f"{inline(word.by)}{when}: **{word.stance}**. {said}".rstrip()


def _next_step(result: CheckResult) -> str:
    if not result.run or result.verdict == "pass":
        return ""
    again = f"so check --continue {result.run[-8:]}"
    failed = next((check.id for check in result.checks if check.status == "fail"), "")
    if result.needs_person:
        overrule = f"overrule with {code(f'{again} --override {failed}')}, or " if failed else ""
        return f"Next: {overrule}start a new check."
    if result.verdict == "block":
        return f"Next: fix what failed and run {code(again)}, or add {code(f'--rebut {failed}=EVIDENCE')} to it."
    return f"Next: mend the cause above, then run {code(again)}."
