"""Findings as seats raise them, and how those of one defect become one reported finding."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from second_opinion.findings.fields import MAX_SUPPORT
from second_opinion.findings.merge import merge_with_known
from second_opinion.model.finding import (
    SEVERITIES,
    Finding,
    Place,
    Severity,
)
from second_opinion.model.reported import (
    IMPORTED,
    Position,
    Reported,
)

_SECURITY = (
    r"(?i)secur|vulnerab|(?:sql|command|shell|code|template|prompt) injection|\b(?:xss|csrf|ssrf|rce|idor)\b"
    r"|traversal|auth\w* bypass"
)


class RaisedFinding(Struct, eq=False):
    """One seat's finding on its way in."""

    by: str
    family: str
    finding: Finding
    place: Place | None = None  # set once a quote shows it, its own or a verifier's
    support: tuple[Place, ...] = ()
    placed_by_line: bool = False  # it names a gap in a document, and had nothing to quote


def imported(findings: Iterable[Finding]) -> list[RaisedFinding]:
    return [RaisedFinding(IMPORTED, "", finding) for finding in findings]


def grouped(
    claims: Sequence[RaisedFinding], known: Sequence[Reported]
) -> list[tuple[Reported | None, list[RaisedFinding]]]:
    """Group claims by defect, the lead first, each with the known finding that it restates."""
    if not claims:
        return []
    by_seat: dict[str, list[Finding]] = {}
    for claim in claims:
        by_seat.setdefault(claim.by, []).append(claim.finding)
    claim_of = {id(claim.finding): claim for claim in claims}
    groups = []
    for index, merged in merge_with_known(by_seat, [as_finding(finding) for finding in known]):
        members = [claim_of[id(finding)] for _, finding in merged.members]
        groups.append((None if index is None else known[index], members))
    return groups


def reported_from(members: Sequence[RaisedFinding]) -> Reported:
    severity = highest(claim.finding.severity for claim in members)
    # It says why it is that serious.
    lead = next(claim for claim in members if claim.finding.severity == severity)
    shown = lead.finding
    finding = Reported(
        id="",
        file=shown.file,
        line=shown.line,
        quote=shown.quote,
        severity=severity,
        title=shown.title,
        raised_by=(),
        families=0,
        evidence="quote" if lead.place else "none",
        category=shown.category,
        security=any(
            re.search(_SECURITY, f"{claim.finding.category} {claim.finding.title}")
            for claim in members
        ),
        detail=shown.detail,
        fix=shown.fix or next((claim.finding.fix for claim in members if claim.finding.fix), ""),
        support=other_places(
            lead.place, [each for one in (lead, *members) for each in one.support]
        ),
        replacement=shown.replacement,
    )
    return replace(
        finding,
        **backing_fields(tuple(map(position_of, members))),
        **(place_fields(lead.place) if lead.place else {}),
    )


def other_places(own: Place | None, places: Iterable[Place]) -> tuple[Place, ...]:
    """Return the first few different places that are not the finding's `own`."""
    return tuple(place for place in dict.fromkeys(places) if place != own)[:MAX_SUPPORT]


def place_of(finding: Reported) -> Place:
    return Place(**{field: getattr(finding, field) for field in Place.__struct_fields__})


def position_of(claim: RaisedFinding) -> Position:
    said = claim.finding
    return Position(
        by=claim.by,
        family=claim.family,
        title=said.title,
        severity=said.severity,
        detail=said.detail,
    )


def backing_fields(positions: tuple[Position, ...]) -> dict[str, object]:
    return {
        "positions": positions,
        "raised_by": tuple(
            sorted({each.by for each in positions}, key=lambda label: (len(label), label))
        ),
        "families": len({each.family for each in positions} - {""}),
    }


def place_fields(place: Place) -> dict[str, object]:
    return {field: getattr(place, field) for field in ("file", "line", "end_line", "side", "quote")}


def as_finding(finding: Reported) -> Finding:
    return Finding(
        title=finding.title,
        file=finding.file,
        line=finding.line,
        quote=finding.quote,
        severity=finding.severity,
        detail=finding.detail,
    )


def highest(severities: Iterable[Severity]) -> Severity:
    return min(severities, key=SEVERITIES.index)
