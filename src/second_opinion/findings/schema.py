"""Builds the JSON Schema of a reply from a blank example of it."""

from typing import Any, NamedTuple


class OrNull(NamedTuple):
    """In an example, a value that may also be null."""

    example: Any


PLACE = {"file": "", "line": 0, "quote": ""}


def schema_of(example: Any) -> dict[str, Any]:
    """Return a strict schema: every key is required, and no other is allowed.

    In the example, "" is any text, "a|b" a choice, 0 an integer, and [x] a list of x.
    """
    if isinstance(example, OrNull):
        # Anthropic and Google refuse an enum with a list of types.
        return {"anyOf": [schema_of(example.example), {"type": "null"}]}
    if isinstance(example, dict):
        return {
            "type": "object",
            "properties": {name: schema_of(value) for name, value in example.items()},
            "required": list(example),
            "additionalProperties": False,
        }
    if isinstance(example, list):
        return {"type": "array", "items": schema_of(example[0])}
    if isinstance(example, int):
        return {"type": "integer"}
    if example:
        return {"type": "string", "enum": example.split("|")}
    return {"type": "string"}
