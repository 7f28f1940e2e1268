"""Merge findings that describe one defect, and rank them by agreement."""

import re
from collections.abc import Mapping, Sequence

from second_opinion.model.finding import SEVERITIES, Finding, Merged


def merge(findings: Mapping[str, Sequence[Finding]]) -> list[Merged]:
    groups: list[tuple[set[str], list[tuple[str, Finding]]]] = []
    for key, review in findings.items():
        for finding in review:
            words = set(re.findall(r"\w+", finding.title.lower()))
            for known, members in groups:
                lead = members[0][1]
                near = lead.file == finding.file and abs(lead.line - finding.line) <= 3
                if near and 2 * len(words & known) >= len(words | known):
                    members.append((key, finding))
                    break
            else:
                groups.append((words, [(key, finding)]))
    merged = [Merged(lead=members[0][1], members=tuple(members)) for _, members in groups]
    return sorted(merged, key=lambda m: (-len(m.raised_by), SEVERITIES.index(m.lead.severity)))
