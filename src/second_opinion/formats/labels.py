"""Short wording that the terminal and the page share."""

from collections.abc import Sequence

from second_opinion.model.reported import Reported
from second_opinion.model.result import Result
from second_opinion.protocols.review.view import grounds, tags
from second_opinion.text.parts import duration, spent


def who(labels: Sequence[str]) -> str:
    """Join labels, shortening `Panelist A, Panelist B` to `Panelists A, B`."""
    if len(labels) > 1 and all(label.startswith("Panelist ") for label in labels):
        return f"Panelists {', '.join(label.removeprefix('Panelist ') for label in labels)}"
    return ", ".join(labels)


def cost(result: Result) -> str:
    return " · ".join(filter(None, (f"took {duration(result.seconds)}", spent(result.usage))))


def facts(finding: Reported) -> list[str]:
    return [*tags(finding)[1:], grounds(finding)]


def other_views(finding: Reported) -> list[tuple[str, str]]:
    """List who put a finding in other words or rated it otherwise, each with their title."""
    views: dict[tuple[str, str], list[str]] = {}
    for each in finding.positions:
        views.setdefault((each.severity, each.title), []).append(each.by)
    if all(severity == finding.severity for severity, _ in views):
        views.pop((finding.severity, finding.title), None)
    return [
        (f"{who(list(dict.fromkeys(labels)))}, {severity}", title)
        for (severity, title), labels in views.items()
    ]
