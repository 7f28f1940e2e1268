"""What the report of a review, recheck or cross-examination says.

The terminal and the page lay a review out in their own ways, from the public pieces here.
"""

from collections.abc import Iterator, Sequence

from second_opinion.model.evidence import Reproduction
from second_opinion.model.finding import at_least
from second_opinion.model.reported import Dropped, Judgement, Reported
from second_opinion.model.result import SeatReport
from second_opinion.protocols.review.result import Coverage, ReviewResult
from second_opinion.text import parts
from second_opinion.text.view import (
    Block,
    Bullets,
    Code,
    CodeBlock,
    Emphasis,
    FindingGroup,
    Grid,
    Heading,
    Headline,
    NextStep,
    Paragraph,
    Phrase,
    RawBlock,
    RawLine,
    ResultView,
    Strong,
    joined,
)

_OUTPUT_LINES = 12  # how much of the end of a script's output is shown
_SECTIONS = (
    "Reproduced",
    "Agreed across families",
    "Raised by one family",
    "Disagreements",
    "Could not be settled",
    "Rejected",
    "Fixed",
    "Withdrawn",
    "Dismissed",
    "Advisory (not part of the verdict)",
)


def view(result: ReviewResult) -> ResultView:
    return ResultView(
        headline=headline(result),
        blocks=tuple(_blocks(result)),
        explanation=parts.explanation(result, result.reason, single_vendor=result.single_vendor),
        findings=(
            FindingGroup(result.findings),
            FindingGroup(result.unsettled, "Its quote was not found, and it could not be settled."),
            FindingGroup(result.advisory, "Advisory: not part of the verdict.", advisory=True),
        ),
    )


def _blocks(result: ReviewResult) -> Iterator[Block]:
    yield Paragraph(RawLine(result.reason))
    yield parts.byline(result, ("target: ", RawLine(result.target)), parts.spent(result.usage))
    yield from parts.notices(result)
    yield parts.seat_lines((*result.seats, *result.further_calls))
    if dropped := [f"{seat.label}: {seat.dropped}" for seat in result.seats if seat.dropped]:
        lead = "Findings dropped because their quote was not found: "
        yield Paragraph((lead, RawLine(", ".join(dropped)), "."))
    yield from parts.command(result.command)
    for title, findings in sections(result):
        yield Heading(2, title)
        for finding in findings:
            yield from _finding(finding, result)
    yield from matrix(result)
    yield from parts.listed("Dropped", map(_dropped, result.dropped))
    strengths = [(_by(each.raised_by), ": ", RawLine(each.text)) for each in result.strengths]
    yield from parts.listed("Strengths", strengths)
    yield from parts.listed("Coverage", coverage_lines(result))
    if step := next_step(result):
        yield NextStep(step)
    yield from parts.panel_key(result)


def headline(result: ReviewResult) -> Headline:
    name = "Cross-examination" if result.mode == "cross" else result.mode.capitalize()
    return parts.verdict_headline(
        name, result.verdict, needs_person=result.needs_person, single_vendor=result.single_vendor
    )


def sections(result: ReviewResult) -> list[tuple[str, list[Reported]]]:
    """Put every finding under one title, and leave out the titles that have none."""
    groups: dict[str, list[Reported]] = {title: [] for title in _SECTIONS}
    for finding in result.findings:
        groups[_section_of(finding, result)].append(finding)
    for finding in result.unsettled:
        if finding.status == "open":
            groups["Could not be settled"].append(finding)
        elif finding.status != "rejected":
            groups[finding.status.capitalize()].append(finding)
    groups["Advisory (not part of the verdict)"] += result.advisory
    return [(title, findings) for title, findings in groups.items() if findings]


def _section_of(finding: Reported, result: ReviewResult) -> str:
    if finding.status != "open":
        return finding.status.capitalize()
    if finding.evidence == "reproduced":
        return "Reproduced"
    if _is_contested(finding, result):
        return "Disagreements"
    return "Agreed across families" if finding.families > 1 else "Raised by one family"


def _is_contested(finding: Reported, result: ReviewResult) -> bool:
    split = len({at_least(each.severity, result.fail_on) for each in finding.positions}) > 1
    return split or finding.deadlocked or any(each.stance == "dispute" for each in finding.rulings)


def grounds(finding: Reported) -> str:
    """Say what a finding rests on."""
    if finding.by_code:
        return "found with no model"
    found = "quote not found" if finding.evidence == "none" else "quote found"
    return f"{found} in removed code" if finding.side == "old" else found


def tags(finding: Reported) -> list[str]:
    """List a finding's severity, then whatever else marks it out."""
    marks = {
        "security": finding.security,
        "reproduced": finding.evidence == "reproduced",
        "better tested": finding.better_tested and finding.status == "open",
        "deadlocked": finding.deadlocked,
    }
    return [finding.severity, *(mark for mark, applies in marks.items() if applies)]


def next_step(result: ReviewResult) -> Phrase:
    if not result.run or result.verdict == "pass":
        return ""
    recheck = f"so recheck {result.run[-8:]}"
    if result.needs_person:
        dismiss = Code(f"{recheck} --dismiss ID=REASON")
        return ("change the code and run ", Code(recheck), ", or overrule with ", dismiss, ".")
    if result.verdict == "block":
        return ("fix the blocking findings, then run ", Code(recheck), ".")
    if result.change:
        return ("mend the cause above, then run ", Code(recheck), ".")
    return ""


def _finding(finding: Reported, result: ReviewResult) -> Iterator[Block]:
    place = Code(f"{finding.file}:{finding.line}")
    yield Heading(3, (f"{finding.id} ({', '.join(tags(finding))}): ", RawLine(finding.title)))
    yield Paragraph(joined(" · ", place, ("raised by ", _by(finding.raised_by)), grounds(finding)))
    if finding.status not in ("fixed", "withdrawn"):
        if finding.quote.strip():
            yield CodeBlock(finding.quote)
        if finding.detail and finding.detail != finding.title:
            yield RawBlock(finding.detail)
        if finding.fix and finding.status == "open":
            yield RawBlock(f"Fix: {finding.fix}")
    heard: list[Phrase] = []
    for position in finding.positions:
        if _is_contested(finding, result) or position.title != finding.title:
            heard.append(
                (RawLine(position.by), f", {position.severity}: ", RawLine(position.title))
            )
    heard += [ruling_line(each, result) for each in finding.rulings]
    yield Bullets(tuple(heard))
    if finding.proof and finding.status != "fixed":
        yield from reproduction(finding.proof)


def ruling_line(ruling: Judgement, result: ReviewResult, *, with_quote: bool = True) -> Phrase:
    line: list[Phrase] = [RawLine(ruling.by)]
    if ruling.role in ("verifier", "cross"):
        line.append(f", {ruling.role}")
    if result.round > 1:
        line.append(f", round {ruling.round}")
    line += [": ", Strong(ruling.stance), "."]
    if ruling.reason:
        line += [" ", RawLine(ruling.reason)]
    if ruling.quote and with_quote:
        line += [" (", Code(f"{ruling.file}:{ruling.line}"), ": ", Code(ruling.quote), ")"]
    if ruling.effect:
        line += [" ", Emphasis(RawLine(f"{ruling.effect.capitalize()}."))]
    return tuple(line)


def reproduction(proof: Reproduction) -> Iterator[Block]:
    outcome = Strong("Reproduced." if proof.reproduced else "Not reproduced.")
    yield Paragraph((outcome, " ", RawLine(proof.summary)))
    yield CodeBlock(proof.script, "sh")
    for run in proof.runs:
        yield Paragraph(f"On the {run.tree} code it {run.outcome}.")
        if run.output.strip():
            yield CodeBlock("\n".join(run.output.split("\n")[-_OUTPUT_LINES:]))


def matrix(result: ReviewResult) -> Iterator[Block]:
    """Tabulate what each seat said of each finding, if this round cross-examined any."""
    findings = (*result.findings, *result.unsettled)
    stances: dict[tuple[str, str], str] = {}
    for finding in findings:
        for ruling in finding.rulings:
            if ruling.role == "cross" and ruling.round == result.round:
                stances[finding.id, ruling.by] = ruling.stance
    if not stances:
        return
    for finding in findings:
        for label in finding.raised_by:
            stances[finding.id, label] = "raised"
    labels = sorted({label for _, label in stances})
    rows: list[tuple[Phrase, ...]] = [("", *map(RawLine, labels), "Outcome")]
    for finding in findings:
        cells = [stances.get((finding.id, label), "") for label in labels]
        outcome = "better tested" if "better tested" in tags(finding) else finding.status
        rows.append((finding.id, *cells, outcome))
    yield Heading(2, "Cross-examination")
    yield Grid(tuple(rows))


def coverage_lines(result: ReviewResult) -> Iterator[Phrase]:
    coverage = result.coverage
    if coverage.reviewed:
        yield ("Reviewed: ", _paths(coverage.reviewed))
    by_reason: dict[str, list[str]] = {}
    for entry in coverage.not_reviewed:
        reason = f"{entry.reason}; this stops a pass" if entry.stops_pass else entry.reason
        by_reason.setdefault(reason, []).append(entry.file)
    for reason, files in by_reason.items():
        yield ("Not reviewed (", RawLine(reason), "): ", _paths(files))
    for seat in result.seats:
        if facts := joined("; ", *_seat_coverage(seat, coverage)):
            yield (RawLine(seat.label), ": ", facts)


def _seat_coverage(seat: SeatReport, coverage: Coverage) -> Iterator[Phrase]:
    own = [part for part in coverage.parts if part.seat == seat.label]
    if len(own) > 1:
        yield f"{sum(part.counted for part in own)} of {len(own)} parts counted"
    if seat.reviewed and set(seat.reviewed) != set(coverage.reviewed):
        yield ("says that it read ", _paths(seat.reviewed))
    if seat.files_read:
        yield ("opened ", _paths(seat.files_read))


def _dropped(dropped: Dropped) -> Phrase:
    about = joined(", ", dropped.severity, Code(dropped.file or "?"), _by(dropped.raised_by))
    return (RawLine(dropped.title), " (", about, "): ", RawLine(dropped.reason))


def _paths(paths: Sequence[str]) -> Phrase:
    named = joined(", ", *map(Code, paths[: parts.MOST_FILES]))
    if len(paths) > parts.MOST_FILES:
        return (named, f" and {parts.count(len(paths) - parts.MOST_FILES, 'more file')}")
    return named


def _by(labels: Sequence[str]) -> Phrase:
    return RawLine(", ".join(labels))
