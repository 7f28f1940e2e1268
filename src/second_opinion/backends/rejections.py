"""Turns an endpoint's error into a kind of failure, and decides whether the same call may well succeed later."""

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from second_opinion.backends.failures import classify
from second_opinion.backends.transport import RETRY_SECONDS
from second_opinion.model.call import CallError, ErrorKind, Usage

_SHORT_WAIT = 60
_RATE_LIMIT_WAIT = 2.0
_FILTERED = r"content[ _](?:filter|policy|management)|moderation|flagged|usage polic"
_LASTING = r"insufficient_quota|per.?day|daily|monthly|too large"  # whatever wait comes with it
_USED_UP = r"quota|usage.?limit|credits|balance|spending"


class Rejection(CallError):
    """An error that the endpoint itself reported."""

    def __init__(
        self, status: int, error: object, retry_after: str = "", usage: Usage = Usage()
    ) -> None:
        """`error` is decoded JSON or plain text. Inside a 200, it carries the status that counts."""
        message, code = _describe(error)
        self.status = code if status == 200 and code else status
        said = " ".join(message.split())[:2000]
        kind = _kind(self.status, said)
        heading = (
            "the reply broke off with an error" if self.status == 200 else f"HTTP {self.status}"
        )
        wait = _wait(self.status, kind, f"{said} {error}", retry_after)
        super().__init__(
            kind, f"{heading}: {said}" if said else heading, retry_after=wait, usage=usage
        )

    @classmethod
    def from_body(cls, status: int, body: str, retry_after: str) -> "Rejection":
        try:
            return cls(status, json.loads(body), retry_after)
        except (ValueError, RecursionError):  # a gateway's own page
            return cls(
                status,
                re.sub(r"(?s)<(style|script)\b.*?(</\1>|$)|<[^<>]*>", " ", body),
                retry_after,
            )


def _describe(error: object) -> tuple[str, int]:
    """The message, and the HTTP status that the error names, if any."""
    match error:
        case {"error": dict(inner)} | [{"error": dict(inner)}, *_]:
            return _describe(inner)
        case {"error": str(message)} | str(message):
            return message, 0
        case {"message": str(message)} if isinstance(error, dict):
            code, metadata = str(error.get("code") or ""), error.get("metadata")
            status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else 0
            # From behind a router.
            upstream = metadata.get("raw") if isinstance(metadata, dict) else None
            notes = [
                str(note)
                for note in (None if status else code, error.get("param"), upstream)
                if note
            ]
            return message + (f" ({'; '.join(notes)})" if notes else ""), status
    return json.dumps(error), 0


def _kind(status: int, said: str) -> ErrorKind:
    named = classify(said)
    if status in (200, 400, 403, 451) and re.search(_FILTERED, said, re.IGNORECASE):
        return "refused"
    if status in (402, 429, 503, 529) or (
        status == 403 and re.search(_USED_UP, said, re.IGNORECASE)
    ):
        return "quota"
    if status in (401, 403):
        return "auth"
    if status in (404, 410):
        return "model"
    if status == 413:
        return "context"
    # About the server's own upstream, not about the seat.
    if status >= 500 and named in ("auth", "model"):
        return "other"
    return named


def _wait(status: int, kind: ErrorKind, said: str, retry_after: str) -> float | None:
    passing = status in (200, 408, 429) or (status >= 500 and status not in (501, 505))
    if not passing or kind not in ("quota", "other") or re.search(_LASTING, said, re.IGNORECASE):
        return None
    if (stated := _stated_wait(said, retry_after)) is not None:
        return max(stated, 0.0) if stated <= _SHORT_WAIT else None
    if kind == "quota" and re.search(_USED_UP, said, re.IGNORECASE):
        return None
    return _RATE_LIMIT_WAIT if status == 429 else RETRY_SECONDS


def _stated_wait(said: str, retry_after: str) -> float | None:
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    if found := re.search(
        r"(?i)(?:try again|retry) (?:in|after) (\d+(?:\.\d+)?) ?(ms|s|m|h)", said
    ):
        return float(found[1]) * {"ms": 0.001, "s": 1, "m": 60, "h": 3600}[found[2].lower()]
    return None
