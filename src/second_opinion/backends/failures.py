"""Reads what a program or an endpoint said as it failed."""

import re
from typing import Literal

from second_opinion.model.call import CallError, ErrorKind
from second_opinion.process import OUTPUT_LIMIT

_TAIL_LINES = 15
_TAIL_BYTES = 4096


def _status(codes: str) -> str:
    """An HTTP status on its own: not part of a number, an ID, a path, a position in a file or a count."""
    return rf"(?<![\w./#-])(?<!line )(?<!\.\w\w:)(?<!\.\w\w\w:)(?:{codes})(?![\w/-]|[.,:]\d| (?:tokens|bytes|ms)\b)"


# The order matters: "token limit exceeded" is about the prompt, "rate limit on tokens" is not.
_SIGNALS: tuple[tuple[ErrorKind, str], ...] = (
    (
        "quota",
        _status("429") + r"|(?:rate|usage)[ _-]?limit|too many requests|resource[ _]exhausted",
    ),
    (
        "context",
        r"context[ _-](?:length|window|size)|(?:prompt|input|request)(?: is)?[ _]too[ _](?:long|large)|token limit"
        r"|too many (?:input )?tokens|maximum (?:number of tokens|prompt length)",
    ),
    (
        "quota",
        _status("402|503|529")
        + r"|(?<!disk )quota(?!t)|limit (?:reached|exceeded)|hit your (?:\w+ )?limit|overloaded"
        r"|capacity|credits? (?:\w+ ){0,3}(?:exhausted|too low)|(?:insufficient|out of) credits",
    ),
    (
        "auth",
        _status("401|403")
        + r"|\blog(?:ged)?[ -]?in\b|\bsign(?:ed)?[ -]in\b|unauthori[sz]ed|authenticat|api[ _-]?key"
        r"|credential|expired[ _]token|token[ _](?:has |is )?expired|forbidden",
    ),
    (
        "model",
        _status("404|410")
        + r"|retired|deprecated|(?:unknown|unsupported|invalid|not a valid|no such)[ _]model"
        r"|model.{0,80}(?:not[ _]?found|not supported|does not exist|may not exist)",
    ),
)
_ERROR_SHAPED = (
    r"""^\W*(?:\d[\d:.TZ +-]*\W*)?(?:(?:api|http|stream|request) )?[\w.]*(?:error|exception|fatal|failed)\b"""
    r"""|^\W*(?:http\S*|(?:unexpected )?status\W*) [45]\d\d\b|^\s*\{.*"error"\s*:"""
)


def classify(text: str) -> ErrorKind:
    """The kind of failure that the last line names, or else the nearest line above it that looks like an error.

    Other lines may be a transcript, which can quote anything.
    """
    lines = [line[:_TAIL_BYTES] for line in reversed(text.strip().splitlines())]
    for line in lines[:1] + [
        line for line in lines[1:] if re.search(_ERROR_SHAPED, line, re.IGNORECASE)
    ]:
        for kind, signal in _SIGNALS:
            if re.search(signal, line, re.IGNORECASE):
                return kind
    return "other"


def tail(stderr: bytes, stdout: bytes) -> str:
    """A program's last words: the end of stderr or, if that is blank, of stdout."""
    last = (stderr.strip() or stdout.strip())[-_TAIL_BYTES:].decode(errors="ignore")
    return "\n".join(last.splitlines()[-_TAIL_LINES:])


def stopped(reason: Literal["cancelled", "timeout", "overflow"]) -> CallError:
    """The error for a call that we ended ourselves."""
    if reason == "overflow":
        return CallError(
            "other", f"the reply passed the limit of {OUTPUT_LIMIT >> 20} MB", fix="Ask for less."
        )
    return CallError(
        reason, "no answer before the deadline" if reason == "timeout" else "cancelled"
    )
