"""Short wording, and the tone of words, that the terminal and the page share."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from second_opinion.model.reported import Judgement, Reported
from second_opinion.model.result import Result
from second_opinion.protocols.review.markdown import grounds, ruling_line, tags
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.text.parts import duration, spent

_TONES = {
    **dict.fromkeys(("pass", "converged", "fixed", "complete"), "good"),
    **dict.fromkeys(("block", "fail", "failed", "invalid", "not_converged"), "bad"),
    **dict.fromkeys(
        ("inconclusive", "a person must decide", "not judged", "deadlocked", "partial"), "doubt"
    ),
    **dict.fromkeys(("dispute", "unsure", "infrastructure_blocked", "invalid_audit"), "doubt"),
}


def tone(word: str) -> str:
    """How a verdict, state or stance is coloured: "good", "bad", "doubt", or "" for not at all."""
    return _TONES.get(word.strip(" .").lower(), "")


def verdict_in(heading: str) -> re.Match[str] | None:
    """Our headings give a verdict in capitals, before any of the user's words: `Check: PASS`, `C1 FAIL: …`."""
    return re.search(
        r"(?:(?<=^[A-Z]\d )|(?<=^[A-Z]\d\d )|(?<=[a-z]: ))[A-Z]+(?:[ _][A-Z]+)*\b", heading
    )


def who(labels: Sequence[str]) -> str:
    """`Panelists A, B` for `Panelist A, Panelist B`."""
    if len(labels) > 1 and all(label.startswith("Panelist ") for label in labels):
        return f"Panelists {', '.join(label.removeprefix('Panelist ') for label in labels)}"
    return ", ".join(labels)


def split_headline(headline: str) -> tuple[str, str, str]:
    """The three parts of `Review: PASS (a caveat)`."""
    name, _, rest = headline.partition(": ")
    verdict, bracket, caveat = rest.partition(" (")
    return name, verdict, bracket.strip() + caveat


def cost(result: Result) -> str:
    return " · ".join(filter(None, (f"took {duration(result.seconds)}", spent(result.usage))))


def ruling(said: Judgement, result: ReviewResult) -> str:
    """As Markdown, without its quote, which is laid out apart."""
    return ruling_line(replace(said, quote=""), result)


def facts(finding: Reported) -> list[str]:
    return [*tags(finding)[1:], grounds(finding)]


def other_views(finding: Reported) -> list[tuple[str, str]]:
    """Where seats put a finding in other words or rated it otherwise: who, and their title."""
    views: dict[tuple[str, str], list[str]] = {}
    for each in finding.positions:
        views.setdefault((each.severity, each.title), []).append(each.by)
    if all(severity == finding.severity for severity, _ in views):
        views.pop((finding.severity, finding.title), None)
    return [
        (f"{who(list(dict.fromkeys(labels)))}, {severity}", title)
        for (severity, title), labels in views.items()
    ]
