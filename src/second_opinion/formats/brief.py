"""One finding as Markdown that stands alone, for a person or a coding agent to act on."""

from collections.abc import Iterator

from second_opinion.model.reported import Reported
from second_opinion.text.escaping import code, fenced, inline, quoted


def brief(finding: Reported) -> str:
    return "\n\n".join(_blocks(finding)) + "\n"


def _blocks(finding: Reported) -> Iterator[str]:
    yield f"## {finding.id} ({finding.severity}, {finding.status}): {inline(finding.title)}"
    place = code(f"{finding.file}:{finding.span_in_file[0]}")
    if finding.side == "old":
        place += ", in removed code"
    if finding.evidence == "none":
        place += ", where its quote was not found"
    yield f"At {place}. Raised by {inline(', '.join(finding.raised_by))}."
    if finding.quote.strip():
        yield fenced(finding.quote)
    if finding.detail and finding.detail != finding.title:
        yield quoted(finding.detail)
    if finding.fix:
        yield "Suggested fix:"
        yield quoted(finding.fix)
    for ruling in finding.rulings:
        effect = f" ({inline(ruling.effect)})" if ruling.effect else ""
        yield f"{inline(ruling.by)}, in round {ruling.round}: {inline(ruling.stance)}{effect}."
        if ruling.reason:
            yield quoted(ruling.reason)
    if finding.proof and finding.proof.reproduced:
        yield f"{inline(finding.proof.summary)} The script:"
        yield fenced(finding.proof.script, "sh")
