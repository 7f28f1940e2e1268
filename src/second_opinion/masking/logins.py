"""Finds credentials that follow no name of their own: in an Authorization header, or where a program expects one."""

from collections.abc import Iterator

from second_opinion.masking.literals import is_literal, looks_random
from second_opinion.masking.spans import WORD, Span, regex, search_from

_TOKEN = r"(?P<value>[\w.~+/-]{6,4000}+=*+)(?![(\[{])"
_OPTIONS = r"[^\n|;]{0,200}?"
# A clue, what follows it, and the kind. A search is fastest when it starts at a rare letter.
_FORMS = (
    (
        "zation(?<=authorization)",
        rf"""[\\"'\] :=>,`]{{1,12}}+(?:(?:bearer|basic|token|bot|apikey) +)?+{_TOKEN}""",
        "token",
    ),
    ("bearer ", _TOKEN, "token"),
    (
        "curl ",
        rf"""{_OPTIONS}(?<= )(?:-u ?|--user[ =])\\?["']?[\w.@$-]{{0,80}}:{WORD}""",
        "password",
    ),
    (
        "ql(?<=mysql)",
        rf"""(?:dump|admin)?(?= ){_OPTIONS} -p(?![\d:]+:|3306 )'?{WORD}""",
        "password",
    ),
    ("by '(?<=identified by ')", rf"{WORD}'", "password"),
)


def logins(text: str, lowered: str) -> Iterator[Span]:
    """Find credentials in headers and commands. `lowered` is the text in lower case, character for character."""
    for word, rest, kind in _FORMS:
        for match in search_from(word, rest, lowered):
            start, end = match.span("value")
            value = text[start:end]
            lead = text[match.start() : start]
            if not is_literal(value, "") or lead.endswith("-P"):  # that is MySQL's port
                continue
            if kind == "password" or _is_token(value, lead):
                yield start, end, kind


def _is_token(value: str, lead: str) -> bool:
    # After the header and its scheme, all but prose counts.
    if regex(r"(?i)zation\W+\w+ +").fullmatch(lead):
        return not regex(r"[a-z]{1,11}\.?").fullmatch(value) and not lead[6:].split()[0].isalpha()
    return (
        looks_random(value)
        and lead.endswith((" ", '"', "'"))
        and not regex(r"[A-Za-z_]\w*\.\w+").fullmatch(value)
    )
