"""A review, recheck or cross-examination as Markdown."""

from collections.abc import Iterable, Iterator, Sequence

from second_opinion.model.evidence import Reproduction
from second_opinion.model.finding import at_least
from second_opinion.model.reported import Judgement, Reported
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.text.escaping import code, fenced, inline, quoted
from second_opinion.text.parts import byline, command, count, notices, panel_key, seat_line, spent

_LISTED = 50


def blocks(result: ReviewResult) -> Iterator[str]:
    yield f"# {headline(result)}"
    yield inline(result.reason)
    yield byline(result, f"target: {inline(result.target)}", spent(result.usage))
    yield from notices(result)
    yield "\n".join(f"- {seat_line(seat)}" for seat in (*result.seats, *result.further_calls))
    if dropped := [
        f"{inline(seat.label)}: {seat.dropped}" for seat in result.seats if seat.dropped
    ]:
        yield f"Findings dropped because their quote was not found: {', '.join(dropped)}."
    yield from command(result.command)
    for title, findings in sections(result):
        yield f"## {title}"
        for finding in findings:
            yield from _finding(finding, result)
    yield from matrix(result)
    yield from _listed(
        "Dropped",
        (
            f"{inline(d.title)} ({d.severity}, {code(d.file or '?')}, {_by(d.raised_by)}): {inline(d.reason)}"
            for d in result.dropped
        ),
    )
    yield from _listed(
        "Strengths", (f"{_by(each.raised_by)}: {inline(each.text)}" for each in result.strengths)
    )
    yield from _listed("Coverage", coverage_lines(result))
    yield f"Next: {step}" if (step := next_step(result)) else ""
    yield from panel_key(result)


def headline(result: ReviewResult) -> str:
    verdict = "A PERSON MUST DECIDE" if result.needs_person else result.verdict.upper()
    name = {"cross": "Cross-examination"}.get(result.mode, result.mode.capitalize())
    return f"{name}: {verdict}{' (single-vendor review)' * result.single_vendor}"


def sections(result: ReviewResult) -> Iterator[tuple[str, list[Reported]]]:
    """Every finding once, under the first heading that fits it."""
    standing = [finding for finding in result.findings if finding.status == "open"]
    groups = {
        "Reproduced": [f for f in standing if f.evidence == "reproduced"],
        "Agreed across families": [f for f in standing if f.families > 1],
        "Raised by one family": standing,
        "Disagreements": [f for f in standing if is_contested(f, result)],
        "Could not be settled": [f for f in result.unsettled if f.status == "open"],
        "Rejected": [f for f in result.findings if f.status == "rejected"],
        **{
            state.capitalize(): [
                f for f in (*result.findings, *result.unsettled) if f.status == state
            ]
            for state in ("fixed", "withdrawn", "dismissed")
        },
        "Advisory (not part of the verdict)": list(result.advisory),
    }
    home = {
        f.id: title
        for title in ("Reproduced", "Disagreements", *groups)[::-1]
        for f in groups[title]
    }
    for title, findings in groups.items():
        if own := [finding for finding in findings if home[finding.id] == title]:
            yield title, own


def is_contested(finding: Reported, result: ReviewResult) -> bool:
    split = len({at_least(each.severity, result.fail_on) for each in finding.positions}) > 1
    return split or finding.deadlocked or any(each.stance == "dispute" for each in finding.rulings)


def grounds(finding: Reported) -> str:
    """Say what a finding rests on."""
    if finding.by_code:
        return "found with no model"
    found = "quote not found" if finding.evidence == "none" else "quote found"
    return f"{found} in removed code" if finding.side == "old" else found


def tags(finding: Reported) -> list[str]:
    marks = {
        "security": finding.security,
        "reproduced": finding.evidence == "reproduced",
        "better tested": finding.better_tested and finding.status == "open",
        "deadlocked": finding.deadlocked,
    }
    return [finding.severity, *(mark for mark, applies in marks.items() if applies)]


def next_step(result: ReviewResult) -> str:
    if not result.run or result.verdict == "pass":
        return ""
    recheck = f"so recheck {result.run[-8:]}"
    if result.needs_person:
        return f"change the code and run {code(recheck)}, or overrule with {code(f'{recheck} --dismiss ID=REASON')}."
    if result.verdict == "block":
        return f"fix the blocking findings, then run {code(recheck)}."
    return f"mend the cause above, then run {code(recheck)}." if result.change else ""


def _finding(finding: Reported, result: ReviewResult) -> Iterator[str]:
    yield f"### {finding.id} ({', '.join(tags(finding))}): {inline(finding.title)}"
    yield f"{code(f'{finding.file}:{finding.line}')} · raised by {_by(finding.raised_by)} · {grounds(finding)}"
    if finding.status not in ("fixed", "withdrawn"):
        yield quoted(fenced(finding.quote)) if finding.quote.strip() else ""
        yield quoted(finding.detail) if finding.detail and finding.detail != finding.title else ""
        yield quoted(f"Fix: {finding.fix}") if finding.fix and finding.status == "open" else ""
    others = [
        each
        for each in finding.positions
        if is_contested(finding, result) or each.title != finding.title
    ]
    lines = [f"{inline(each.by)}, {each.severity}: {inline(each.title)}" for each in others]
    yield "\n".join(
        f"- {line}" for line in (*lines, *(ruling_line(each, result) for each in finding.rulings))
    )
    if finding.proof and finding.status != "fixed":
        yield from reproduction(finding.proof)


def ruling_line(said: Judgement, result: ReviewResult) -> str:
    when = f", round {said.round}" if result.round > 1 else ""
    role = f", {said.role}" if said.role in ("verifier", "cross") else ""
    basis = f" ({code(f'{said.file}:{said.line}')}: {code(said.quote)})" if said.quote else ""
    effect = f" _{inline(said.effect).capitalize()}._" if said.effect else ""
    return f"{inline(said.by)}{role}{when}: **{said.stance}**. {inline(said.reason)}{basis}{effect}".rstrip()


def reproduction(proof: Reproduction) -> Iterator[str]:
    yield f"**{'Reproduced' if proof.reproduced else 'Not reproduced'}.** {inline(proof.summary)}"
    yield quoted(fenced(proof.script, "sh"))
    for run in proof.runs:
        yield f"On the {run.tree} code it {run.outcome}."
        yield quoted(fenced("\n".join(run.output.split("\n")[-12:]))) if run.output.strip() else ""


def matrix(result: ReviewResult) -> Iterator[str]:
    findings = (*result.findings, *result.unsettled)
    stances = {
        (finding.id, said.by): said.stance
        for finding in findings
        for said in finding.rulings
        if said.role == "cross" and said.round == result.round
    }
    if stances:
        labels = sorted(
            {label for _, label in stances}
            | {label for each in findings for label in each.raised_by}
        )
        rows = [
            ["", *(inline(label).replace("|", "\\|") for label in labels), "Outcome"],
            ["---"] * (len(labels) + 2),
        ]
        for each in findings:
            cells = [
                "raised" if label in each.raised_by else stances.get((each.id, label), "")
                for label in labels
            ]
            rows.append(
                [each.id, *cells, "better tested" if "better tested" in tags(each) else each.status]
            )
        yield "## Cross-examination"
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows)


def coverage_lines(result: ReviewResult) -> Iterator[str]:
    coverage = result.coverage
    if coverage.reviewed:
        yield f"Reviewed: {_paths(coverage.reviewed)}"
    reasons: dict[str, list[str]] = {}
    for entry in coverage.not_reviewed:
        reasons.setdefault(entry.reason + "; this stops a pass" * entry.stops_pass, []).append(
            entry.file
        )
    for reason, files in reasons.items():
        yield f"Not reviewed ({inline(reason)}): {_paths(files)}"
    for seat in result.seats:
        parts = [part for part in coverage.parts if part.seat == seat.label]
        facts = (
            [f"{sum(part.counted for part in parts)} of {len(parts)} parts counted"]
            if len(parts) > 1
            else []
        )
        if seat.reviewed and set(seat.reviewed) != set(coverage.reviewed):
            facts.append(f"says that it read {_paths(seat.reviewed)}")
        facts += [f"opened {_paths(seat.files_read)}"] if seat.files_read else []
        if facts:
            yield f"{inline(seat.label)}: {'; '.join(facts)}"


def _listed(title: str, lines: Iterable[str]) -> Iterator[str]:
    if items := "\n".join(f"- {line}" for line in lines):
        yield from (f"## {title}", items)


def _paths(paths: Sequence[str]) -> str:
    more = f" and {count(len(paths) - _LISTED, 'more file')}" if len(paths) > _LISTED else ""
    return ", ".join(map(code, paths[:_LISTED])) + more


def _by(labels: Sequence[str]) -> str:
    return inline(", ".join(labels))
