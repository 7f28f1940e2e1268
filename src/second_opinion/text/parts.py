"""Pieces of a view that every kind of result shares."""

import re
from collections.abc import Iterable, Iterator, Sequence

from second_opinion.blind import opinions_in
from second_opinion.model.call import Usage
from second_opinion.model.evidence import OUTPUT, CommandRun
from second_opinion.model.reported import Reported
from second_opinion.model.result import Opinion, Result, SeatReport, Verdict
from second_opinion.model.seat import Seat
from second_opinion.model.target import Omitted
from second_opinion.text.money import cost
from second_opinion.text.view import (
    Block,
    Bullets,
    Byline,
    Code,
    CodeBlock,
    Divider,
    Heading,
    Headline,
    Paragraph,
    Phrase,
    RawBlock,
    RawLine,
    Strong,
    VerdictWord,
    joined,
    tone,
)

MOST_FILES = 50  # how many a report names in one list
_ROLES = {
    "verifier": "verifying",
    "cross": "cross-examining",
    "proof": "reproducing",
    "recheck": "standing in",
}


def count(number: int, noun: str, plural: str = "") -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"


def who(labels: Sequence[str]) -> str:
    """Join labels, shortening `Panelist A, Panelist B` to `Panelists A, B`."""
    if len(labels) > 1 and all(label.startswith("Panelist ") for label in labels):
        return f"Panelists {', '.join(label.removeprefix('Panelist ') for label in labels)}"
    return ", ".join(labels)


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest}s" if minutes else f"{rest}s"


def spent(usage: Usage) -> str:
    """Say how many tokens were used and what they cost, or nothing if that is unknown."""
    if not usage.input_tokens and not usage.output_tokens:
        return cost(usage)
    tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    return ", ".join(filter(None, (tokens, cost(usage))))


def listed(
    title: str, items: Iterable[Phrase], *, level: int = 2, most: int | None = None
) -> list[Block]:
    """Put items in a list under a heading. With no items there is no heading either."""
    shown = list(items)
    if not shown:
        return []
    if most is not None and len(shown) > most:
        shown[most:] = [f"and {len(shown) - most:,} more"]
    return [Heading(level, title), Bullets(tuple(shown))]


def verdict_headline(
    name: str, verdict: Verdict, *, needs_person: bool, single_vendor: bool
) -> Headline:
    word = "A PERSON MUST DECIDE" if needs_person else verdict.upper()
    caveat = "single-vendor review" if single_vendor else ""
    return Headline(name, VerdictWord(word, tone(word)), caveat)


def explanation(result: Result, reason: str = "", *, single_vendor: bool = False) -> str:
    """Say why a run ended as it did, and which seats failed."""
    sentences = [reason]
    if single_vendor:
        sentences.append("This is a single-vendor review.")
    for seat in result.panelists:
        if seat.error_kind:
            sentences.append(f"{seat.label} failed ({seat.error_kind}).")
    return " ".join(filter(None, sentences))


def byline(result: Result, *more: Phrase) -> Byline:
    facts: list[Phrase] = []
    if result.run:
        facts.append(("run ", Code(result.run)))
    if result.round > 1:
        facts.append(f"round {result.round}")
    if result.profile:
        facts.append(("profile ", Code(result.profile)))
    return Byline((*facts, *filter(None, more)))


def responded(opinions: Sequence[Opinion]) -> str:
    answered = sum(not opinion.error_kind for opinion in opinions)
    return f"{answered} of {len(opinions)} panelists responded"


def notices(result: Result) -> Iterator[Paragraph]:
    if result.cancelled:
        yield Paragraph((Strong("Interrupted."), " This is what had arrived."))
    for notice in result.notices:
        yield Paragraph(("Note: ", RawLine(notice)))


def status(opinion: Opinion) -> str:
    """Say how a seat fared, in plain words."""
    took = duration(opinion.seconds)
    tried = len(opinion.attempts)
    if opinion.error_kind and tried:
        return f"failed: {opinion.error_kind} after {count(tried, 'fallback')}, {took}"
    if opinion.error_kind:
        return f"failed: {opinion.error_kind}, after {took}"
    fallback = f"answered by fallback after {count(tried, 'usage limit')}" if tried else ""
    return ", ".join(filter(None, (took, fallback, opinion.continued, opinion.loss)))


def answer(opinion: Opinion, level: int, title: str = "") -> Iterator[Block]:
    """Show a seat's prose, or its failure, under a heading."""
    label = RawLine(opinion.label)
    fared = RawLine(status(opinion))
    if title:
        yield Heading(level, title, aside=(label, ", ", fared))
    else:
        yield Heading(level, label, aside=fared)
    yield CodeBlock(opinion.error) if opinion.error_kind else RawBlock(opinion.output)
    if opinion.fix:
        yield Paragraph(("Fix: ", RawLine(opinion.fix)))


def answers(opinions: Iterable[Opinion], level: int = 2) -> Iterator[Block]:
    for opinion in opinions:
        yield Divider()
        yield from answer(opinion, level)


def _known_seats(result: Result) -> dict[str, Opinion]:
    """Map each label to its first call. A blind result has none."""
    calls = reversed(list(opinions_in(result)))
    seats = {opinion.label: opinion for opinion in calls if opinion.panelist}
    return dict(reversed(seats.items()))


def panel_key(result: Result) -> Iterator[Block]:
    """Say who answered, when the labels alone do not."""
    seats = _known_seats(result).values()
    if seats and (result.anonymous or any(opinion.attempts for opinion in seats)):
        yield Divider()
        yield from listed("Panel key", map(identity, seats))


def identity(opinion: Opinion) -> Phrase:
    """Say which seat and model are behind a label."""
    seat = opinion.panelist or Seat(backend="")
    notes: list[Phrase] = []
    if seat.name:
        notes.append(RawLine(seat.name))
    if seat.provider:
        notes.append(("provider ", Code(seat.provider)))
    if not seat.model:
        notes.append("its default model")
    if opinion.model and opinion.model != seat.model:
        notes.append(("answered as ", Code(opinion.model)))
    for tried in opinion.attempts:
        if tried.panelist:
            notes.append(("after ", Code(tried.panelist.spec), f" failed: {tried.kind}"))
    if tokens := spent(opinion.usage or Usage()):
        notes.append(tokens)
    named = (RawLine(opinion.label), ": ", Code(seat.spec))
    return (named, " (", joined("; ", *notes), ")") if notes else named


def role(seat: SeatReport) -> str:
    """Say what a seat was doing, unless it was simply reviewing."""
    return "advisory" if seat.advisory else _ROLES.get(seat.role or "", "")


def seat_line(result: Result, seat: SeatReport) -> Phrase:
    """Say how a seat fared, and what to do if it failed."""
    state: Phrase = RawLine(status(seat))
    if seat.status != "failed":
        state = (f"{seat.status} (", state, ")")
    line = (joined(", ", RawLine(seat.label), role(seat)), ": ", state)
    cause: Phrase = ""
    if seat.error and seat.panelist:
        cause = RawLine(f"({seat.error})")
    elif seat.error and result.run:  # the error itself would say who the seat is
        cause = ("(", Code(f"so runs show {result.run[-8:]} --reveal"), " has the details)")
    trouble = joined(" ", RawLine(seat.fix) if seat.fix else "", cause)
    return joined(". ", line, trouble)


def seat_lines(result: Result, seats: Iterable[SeatReport]) -> Bullets:
    return Bullets(tuple(seat_line(result, seat) for seat in seats))


def command(run: CommandRun | None, root: str) -> Iterator[Block]:
    """Say how the command given with --run ended, and show its output if it failed."""
    if not run:
        return
    ended = f"was stopped, as {run.stopped}" if run.stopped else f"exited {run.exit_code}"
    yield Paragraph((Code(run.command), " ", RawLine(f"ran on {run.tree}, and {ended}.")))
    if not run.passed and run.output.strip():
        yield output(run.output, root)


def output(text: str, root: str) -> CodeBlock:
    """Show what a program printed, with paths made relative to `root`, as a report gets shared."""
    if not root:
        return CodeBlock(text)
    inside = rf"(?<![\w.-]){re.escape(root)}(?:([/\\])|(?![\w.-]))"
    return CodeBlock(re.sub(inside, lambda match: "" if match[1] else ".", text))


def citation(file: str, line: int, quote: str) -> Phrase:
    """Give a place and its quote in brackets, to follow a sentence."""
    if not file:
        return ""
    place = Code(f"{file}:{line}" if line else file)
    if not quote:
        return (" (", place, ", no quote)")
    return (" (", place, ": ", Code(quote), ")")


def not_reviewed(omitted: Sequence[Omitted], level: int = 2) -> list[Block]:
    lines = [(Code(entry.file), ": ", RawLine(entry.reason)) for entry in omitted]
    return listed("Not reviewed", lines, level=level, most=MOST_FILES)


def blocking_finding(
    id: str, title: str, *, file: str, line: int, quote: str, raised_by: tuple[str, ...]
) -> Reported:
    """Make a finding for a CI system out of something else that blocks, such as a failed check."""
    return Reported(
        id=id,
        title=title,
        file="" if file == OUTPUT else file,
        line=line,
        quote=quote,
        severity="blocker",
        raised_by=raised_by,
        families=0,
        blocking=True,
    )


def took_and_spent(result: Result) -> str:
    """Say how long a command took and what it spent."""
    return " · ".join(filter(None, (f"took {duration(result.seconds)}", spent(result.usage))))
