"""Results as JSON."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from second_opinion.model.result import Result
from second_opinion.model.rounds import standing
from second_opinion.text.escaping import INVISIBLE


def render(rounds: Sequence[Result]) -> str:
    result, *followups = standing(rounds)
    fields = public(result)
    if followups:
        fields["followups"] = [public(each) for each in followups]
    return dumps(fields)


def public(result: Result) -> dict[str, Any]:
    """Return a result's published fields, without the lines that only the page shows."""
    fields: dict[str, Any] = msgspec.to_builtins(result)
    fields.pop("change", None)
    return fields


def dumps(value: object) -> str:
    text = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    return re.sub(INVISIBLE, lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"
