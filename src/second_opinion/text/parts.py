"""Pieces of Markdown that every kind of result shares."""

from collections.abc import Iterable, Iterator, Sequence

from second_opinion.blind import opinions_in
from second_opinion.model.call import Usage
from second_opinion.model.evidence import CommandRun
from second_opinion.model.result import Opinion, Result, SeatReport
from second_opinion.model.seat import Seat
from second_opinion.model.target import Omitted
from second_opinion.text.escaping import code, fenced, inline, quoted


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest}s" if minutes else f"{rest}s"


def spent(usage: Usage) -> str:
    tokens = (
        f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out" if usage != Usage() else ""
    )
    return tokens + ("" if usage.cost_usd is None else f", ${usage.cost_usd:.2f} where priced")


def byline(result: Result, *more: str) -> str:
    run = f"run {code(result.run)}" if result.run else ""
    profile = f"profile {code(result.profile)}" if result.profile else ""
    return " · ".join(
        filter(None, (run, f"round {result.round}" if result.round > 1 else "", profile, *more))
    )


def notices(result: Result) -> Iterator[str]:
    if result.cancelled:
        yield "**Interrupted.** This is what had arrived."
    for notice in result.notices:
        yield f"Note: {inline(notice)}"


def status(opinion: Opinion) -> str:
    """How a seat fared, in plain words."""
    took, tried = duration(opinion.seconds), len(opinion.attempts)
    if opinion.error_kind:
        after = f" after {count(tried, 'fallback')}, " if tried else ", after "
        return f"failed: {opinion.error_kind}{after}{took}"
    fallback = f"answered by fallback after {count(tried, 'usage limit')}" if tried else ""
    return ", ".join(filter(None, (took, fallback, opinion.continued, opinion.loss)))


def answer(opinion: Opinion, heading: str, title: str = "") -> Iterator[str]:
    """A seat's prose, or its failure, under a heading."""
    label = inline(opinion.label)
    yield (
        f"{heading} {title} ({label}, {status(opinion)})"
        if title
        else f"{heading} {label} ({status(opinion)})"
    )
    yield quoted(fenced(opinion.error) if opinion.error_kind else opinion.output)
    if opinion.fix:
        yield f"Fix: {inline(opinion.fix)}"


def panel_key(result: Result) -> Iterator[str]:
    """Shown when labels alone do not say who answered."""
    seats = {
        opinion.label: opinion
        for opinion in reversed(list(opinions_in(result)))
        if opinion.panelist
    }
    if seats and (result.anonymous or any(opinion.attempts for opinion in seats.values())):
        yield "---"
        yield "## Panel key"
        yield "\n".join(f"- {inline(label)}: {identity(seats[label])}" for label in reversed(seats))


def identity(opinion: Opinion) -> str:
    seat = opinion.panelist or Seat(backend="")
    notes = [
        inline(seat.name),
        f"provider {code(seat.provider)}" if seat.provider else "",
        "" if seat.model else "its default model",
        f"answered as {code(opinion.model)}"
        if opinion.model and opinion.model != seat.model
        else "",
        *(
            f"after {code(tried.panelist.spec)} failed: {tried.kind}"
            for tried in opinion.attempts
            if tried.panelist
        ),
        spent(opinion.usage or Usage()),
    ]
    return code(seat.spec) + (f" ({'; '.join(filter(None, notes))})" if any(notes) else "")


ROLES = {
    "verifier": "verifying",
    "cross": "cross-examining",
    "proof": "reproducing",
    "recheck": "standing in",
}


def seat_line(seat: SeatReport) -> str:
    role = "advisory" if seat.advisory else ROLES.get(seat.role or "", "")
    state = status(seat) if seat.status == "failed" else f"{seat.status} ({inline(status(seat))})"
    details = seat.error if seat.panelist else seat.error.partition("; ")[2]
    trouble = " ".join(filter(None, (seat.fix, f"({details})" if details else "")))
    return f"{inline(seat.label)}{f', {role}' * bool(role)}: {state}" + (
        f". {inline(trouble)}" if trouble else ""
    )


def command(run: CommandRun | None) -> Iterator[str]:
    if run:
        ended = f"was stopped, as {run.stopped}" if run.stopped else f"exited {run.exit_code}"
        yield f"{code(run.command)} ran on {run.tree}, and {ended}."
        yield quoted(fenced(run.output)) if not run.passed and run.output.strip() else ""


_NAMED = 50


def citation(file: str, line: int, quote: str) -> str:
    place = code(f"{file}:{line}" if line else file)
    return f" ({place}{f': {code(quote)}' if quote else ', no quote'})" if file else ""


def listed(heading: str, lines: Iterable[str]) -> Iterator[str]:
    if items := "\n".join(f"- {line}" for line in lines):
        yield from (heading, items)


def not_reviewed(omitted: Sequence[Omitted], heading: str = "##") -> Iterator[str]:
    lines = [f"{code(entry.file)}: {inline(entry.reason)}" for entry in omitted[:_NAMED]]
    more = [f"and {len(omitted) - _NAMED:,} more"] if len(omitted) > _NAMED else []
    yield from listed(f"{heading} Not reviewed", lines + more)
