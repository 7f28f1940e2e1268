"""Views that do not say which model wrote what."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from second_opinion.model.call import Usage
from second_opinion.model.reply import Attempt, Exchange
from second_opinion.model.result import FIXES, Opinion, Result

R = TypeVar("R", bound=Result)

_MODELS = "Claude|ChatGPT|GPT|Codex|Gemini|Gemma|Grok|Llama|Mistral|Qwen|DeepSeek|Kimi|GLM|Copilot"
_MAKERS = "Anthropic|OpenAI|Google(?: DeepMind)?|xAI|Meta|Mistral AI|Alibaba(?: Cloud)?|DeepSeek|Moonshot(?: AI)?"
_VERSION = r"(?:[- ](?:\d[\w.-]{0,20}\b|(?:Opus|Sonnet|Haiku|Fable|Code|Pro|Flash|CLI)\b)){0,4}"
_QUOTED = (
    r"""^[ ]*(?P<fence>`{3,}|~{3,})(?s:.*?)(?:^[ ]*(?P=fence)|\Z)|^[ ]*>.*|`[^`\n]*`|"[^"\n]*\""""
)
_CUES = (
    "i am ",
    "i'm ",
    "i\u2019m ",
    "as ",
    "i, ",
    "name is ",
    "this is ",
    " here",
    "—",
    "--",
    "by ",
)


def without_introductions(text: str, names: Iterable[str] = ()) -> str:
    """Take the names out of "As Claude, I…" and its like.

    Code, quotations and other mentions stay as they are.
    """
    lowered = text.lower()
    if not any(cue in lowered for cue in _CUES):
        return text
    own = tuple(sorted({name for name in names if name and name.lower() in lowered}))
    # The full pattern is slow to compile, so it waits for a text that names a model or a maker.
    if not own and not re.search(rf"\b(?:{_MODELS}|{_MAKERS})\b", text, re.IGNORECASE):
        return text
    return _introduction(own).sub(
        lambda match: match["quoted"] or f"{match['lead']}a panelist", text
    )


def own_words(text: str, answer: Exchange, *, anonymous: bool) -> str:
    """Return part of a seat's answer as other seats and the user may see it."""
    return without_introductions(text, (answer.model, answer.seat.model)) if anonymous else text


@cache
def _introduction(names: tuple[str, ...]) -> re.Pattern[str]:
    models = "|".join([*map(re.escape, sorted(names, key=len, reverse=True)), _MODELS])
    model = rf"(?:(?:{_MAKERS})['\u2019]s )?\**(?:{models}){_VERSION}\b\**"
    maker = rf"(?:(?:made|built|created|developed|trained) )?(?:by|from) (?:{_MAKERS})\b"
    kind = r"(?:(?:AI|large|language|coding) ){0,3}(?:AI|model|assistant|agent)\b"
    described = rf"an? (?:{kind},? {maker}|(?:{_MAKERS}) {kind})"
    who = rf"(?:{model}(?:,? \(?(?:{described}|{maker}|(?:{_MAKERS})['\u2019]s {kind})\)?)?|{described})"
    lead = (
        r"\b(?:I am|I['\u2019]m|my name is|speaking as|(?:reviewed|answered|written) by(?= .{1,40}\Z)) "
        rf"|\bas (?={who},? (?:I|my)\b)|(?:^|(?<=[,.!] ))this is (?={who}(?:[,.:]| here))"
        rf"|(?:^|(?<=[.!] ))as (?={who},)|\bI, (?={who},)"
        rf"|(?:^|(?<=[,.!] ))(?={who} here[,.:!])|(?:—|--) ?(?={who}\W{{0,4}}\Z)"
    )
    return re.compile(rf"(?P<quoted>{_QUOTED})|(?P<lead>{lead}){who}", re.IGNORECASE | re.MULTILINE)


def opinions_in(value: object) -> Iterator[Opinion]:
    """Yield every seat's entry in a result, the chair's included."""
    if isinstance(value, Opinion):
        yield value
    elif isinstance(value, Struct):
        for field in value.__struct_fields__:
            yield from opinions_in(getattr(value, field))
    elif isinstance(value, tuple) and value and isinstance(value[0], Struct):
        for item in value:
            yield from opinions_in(item)


def silence(seats: Sequence[Opinion]) -> tuple[str, ...]:
    """Give each seat's error and fix if none answered, with no label, as one may answer later.

    With no answer there is nothing to be blind about, and the errors say what to mend.
    """
    if any(seat.error_kind in (None, "unusable", "cancelled") or seat.loss for seat in seats):
        return ()
    lines = {f"{seat.panelist.spec}: {_error_and_fix(seat)}" for seat in seats if seat.panelist}
    return tuple(sorted(lines))


def _error_and_fix(seat: Opinion) -> str:
    error = (seat.error or "").strip()
    if not seat.fix:
        return error
    stop = "" if error.endswith((".", "!", "?")) else "."
    return f"{error}{stop} {seat.fix}"


def view(result: R, *, reveal: bool = False) -> R:
    """Return the result as the user asked to see it.

    Every protocol keeps identities in `Opinion`s and `family` fields alone.
    """
    if reveal or not result.anonymous:
        return result
    details = (
        f"`so runs show {result.run} --reveal` has the details"
        if result.run
        else "the run was not recorded"
    )

    def redact(value: Any) -> Any:
        if isinstance(value, Opinion):
            return _redact(value, details)
        if isinstance(value, Struct):
            fields = value.__struct_fields__
            return replace(
                value,
                **{
                    name: "" if name == "family" else redact(getattr(value, name))
                    for name in fields
                },
            )
        holds_structs = isinstance(value, tuple) and value and isinstance(value[0], Struct)
        return tuple(map(redact, value)) if holds_structs else value

    redacted: R = redact(result)
    alone = result.round > 1 and len({opinion.label for opinion in opinions_in(result)}) == 1
    # The total would be that one seat's own.
    return replace(redacted, usage=Usage()) if alone else redacted


def _redact(opinion: Opinion, details: str) -> Opinion:
    kind = opinion.error_kind
    names = (opinion.model, opinion.panelist.model if opinion.panelist else "")
    return replace(
        opinion,
        panelist=None,
        model="",
        family="",
        usage=None,
        output=without_introductions(opinion.output, names),
        attempts=tuple(Attempt(kind=attempt.kind) for attempt in opinion.attempts),
        error=f"failed ({kind}); {details}" if kind else "",
        fix=FIXES.get(kind, "") if kind else "",
    )
