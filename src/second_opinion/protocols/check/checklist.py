"""A list of checks, as people write it: plain lines, or a Markdown checklist."""

import re

_MARKER = re.compile(
    r"\s*(?:(?:[-*+•]|C?\d+[.):]|\(\d+\))(?:\s+|$)(?:\[[ xX]\](?:\s+|$))?|\[[ xX]\](?:\s+|$))"
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_COMMENT = re.compile(r"(?ms)^[ \t]*<!--.*?(-->|\Z)")
_HEADING = re.compile(r" {0,3}#+(\s|$)")
_UNDERLINE = re.compile(r"\s*(={3,}|-{3,})\s*")
_FENCE = re.compile(r"\s*(```|~~~)\w*\s*")


def listed_checks(text: str) -> list[str]:
    """Read one check from each line.

    A line that is indented further than the check above it goes on with that check.
    """
    text = _COMMENT.sub(lambda comment: "" if comment[1] else comment[0], _COLOUR.sub("", text))
    lines = text.splitlines()
    checks: list[str] = []
    depth = 0
    for above, line, below in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        marker = _MARKER.match(line)
        words = line[marker.end() if marker else 0 :].strip()
        is_title = not marker and not above.strip() and _is_underline(below, line)
        if (
            is_title
            or _HEADING.match(line)
            or _FENCE.fullmatch(line)
            or not any(map(str.isalnum, words))
        ):
            continue
        indent = len(line) - len(line.lstrip())
        if checks and indent > depth and not marker:
            checks[-1] += f" {words}"
        else:
            checks.append(words)
            depth = indent
    return checks


def _is_underline(line: str, title: str) -> bool:
    """Say whether the line underlines a heading.

    A short row of hyphens may only part one check from the next, and no check may be lost.
    """
    return bool(_UNDERLINE.fullmatch(line)) and (
        "=" in line or len(line.strip()) == len(title.strip())
    )
