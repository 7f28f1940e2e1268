"""Replaces secrets in text with `[masked KIND]`, keeping every line where it was.

Only the characters of a secret are replaced, never the text between two markers: otherwise a pair of forged markers
would hide code from its reviewers.
"""

from collections.abc import Callable, Iterator
from functools import partial

from second_opinion.masking import keys
from second_opinion.masking.kubernetes import secret_data
from second_opinion.masking.logins import logins
from second_opinion.masking.named import named_literals, quote_numeric_passwords
from second_opinion.masking.settings import syntax_of
from second_opinion.masking.spans import Span, apart, marker, regex, replace
from second_opinion.masking.values import mask_values

__all__ = ["markers", "mask", "mask_reporting", "mask_values", "sanitize"]

# A snapshot asks about every file's name. Without a long word, a space or a sign, there is no room for a secret.
_PLAIN_PATH = r"(?:[\w-]{0,19}+[./]){0,20}+[\w-]{0,19}+"


def markers() -> list[str]:
    """List every marker that `mask` can write. Searching relies on this list being whole."""
    named = ("URL credential", "key", "password", "secret", "token")
    return sorted(map(marker, {*keys.VENDOR_KINDS, keys.PRIVATE, *named}))


def mask(text: str, path: str = "") -> str:
    return mask_reporting(text, path)[0]


def mask_reporting(text: str, path: str = "") -> tuple[str, list[tuple[int, str]]]:
    """Return the masked text, and the line (from 1) and kind of each secret.

    A private key is reported at its first line. Give a file's `path`: in a settings file, more can
    be told from code.
    """
    if regex(_PLAIN_PATH).fullmatch(text):
        return text, []
    lowered = _lowercase(text)
    says_secret = bool(regex("cret").search(lowered))  # one search that saves three
    by_shape: tuple[Callable[[str], Iterator[Span]], ...] = (
        keys.vendor_keys,
        partial(keys.aws_secrets, says_secret=says_secret),
        keys.url_credentials,
        keys.private_keys,
        keys.key_lines_in_hunks,
    )
    found: list[tuple[int, str]] = []
    for find in by_shape:
        if spans := list(find(text)):
            found += _lines_and_kinds(text, spans)
            text = replace(text, spans)
            lowered = _lowercase(text)
    syntax = syntax_of(path)
    if syntax == "typed":
        text = quote_numeric_passwords(text, lowered)
        lowered = _lowercase(text)
    spans = [*named_literals(text, lowered, syntax), *logins(text, lowered)]
    if says_secret:
        spans += secret_data(text)
    spans = apart(spans)
    found += _lines_and_kinds(text, spans)
    return replace(text, spans), sorted(found)


def _lowercase(text: str) -> str:
    """Return the text in lower case, character for character. Beyond ASCII, `str.lower` can change the length."""
    if text.isascii():
        return text.lower()
    return text.encode("ascii", "replace").lower().decode()


def _lines_and_kinds(text: str, spans: list[Span]) -> Iterator[tuple[int, str]]:
    done = 0
    line = 1
    for start, end, kind in spans:
        line += text.count("\n", done, start)
        is_near = done > 0 and start - done < 80
        continues_key = kind == keys.PRIVATE and is_near and "END " not in text[done:start]
        if not continues_key:
            yield line, kind
        done = end


def sanitize(text: str) -> str:
    """Make text from a user, a program or a model fit to send and store: valid Unicode, with no secret."""
    return mask(text.encode(errors="replace").decode())
