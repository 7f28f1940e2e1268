"""Replaces secrets in text with `[masked KIND]`, keeping every line where it was.

Only the characters of a secret are replaced, never the text between two markers: otherwise a pair of forged markers
would hide code from its reviewers.
"""

from second_opinion.masking import keys
from second_opinion.masking.kubernetes import secret_data
from second_opinion.masking.logins import logins
from second_opinion.masking.named import named_literals
from second_opinion.masking.spans import Span, apart, regex, replace
from second_opinion.masking.values import mask_values

__all__ = ["clean", "mask", "mask_reporting", "mask_values"]

# A snapshot asks about every file's name. Without a long word, a space or a sign, there is no room for a secret.
_PLAIN_PATH = r"(?:[\w-]{0,19}+[./]){0,20}+[\w-]{0,19}+"


def _by_context(text: str) -> list[Span]:
    lowered = text.encode("ascii", "replace").lower().decode()  # `str.lower` can change the length
    return apart([*named_literals(text, lowered), *logins(text, lowered), *secret_data(text)])


_FINDERS = (
    keys.vendor_keys,
    keys.aws_secrets,
    keys.url_credentials,
    keys.private_keys,
    keys.key_lines_in_hunks,
    _by_context,
)


def mask(text: str) -> str:
    return mask_reporting(text)[0]


def mask_reporting(text: str) -> tuple[str, list[tuple[int, str]]]:
    """Return the masked text, and the line (from 1) and kind of each secret.

    A private key is reported at its first line.
    """
    if regex(_PLAIN_PATH).fullmatch(text):
        return text, []
    found: list[tuple[int, str]] = []
    for find in _FINDERS:
        spans = list(find(text))
        done, line = 0, 1
        for start, end, kind in spans:
            line += text.count("\n", done, start)
            if not (
                kind == keys.PRIVATE
                and done
                and start - done < 80
                and "END " not in text[done:start]
            ):
                found.append((line, kind))
            done = end
        if spans:
            text = replace(text, spans)
    return text, sorted(found)


def sanitize(text: str) -> str:
    """Make text from a user, a program or a model fit to send and store: valid Unicode, with no secret."""
    return mask(text.encode(errors="replace").decode())
