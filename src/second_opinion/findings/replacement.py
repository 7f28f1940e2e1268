"""Whether a seat's replacement can safely take the place of the lines that it quoted."""

from second_opinion.findings.quotes import is_whole
from second_opinion.model.finding import Finding, Place

_MASK = "[masked "


def usable_replacement(finding: Finding, place: Place) -> str | None:
    """Return new text for the whole of the lines at `place`, or None if the finding has none.

    `finding` still has its quote as the seat wrote it.
    """
    new = finding.replacement
    if new is None or place.side != "new" or not is_whole(finding.quote, place):
        return None
    if _MASK in new or _MASK in place.quote:
        return None
    indent = _indent(place.quote)
    if indent and not _indent(new) and not _indent(finding.quote):
        # The seat left the indentation off both. For one line, it is plain how to put it back.
        if "\n" in new:
            return None
        new = indent + new
    return None if new.split("\n") == place.quote.splitlines() else new


def _indent(text: str) -> str:
    return text[: len(text) - len(text.lstrip(" \t"))]
