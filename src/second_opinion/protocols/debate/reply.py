"""A debater's turn, and what it does to the points on the table."""

import json
import re
from collections import deque
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from second_opinion.findings.extract import Object, find_object
from second_opinion.findings.fields import MAX_NAME, Item, text
from second_opinion.findings.inability import UNABLE, read_prose, stated_inability
from second_opinion.model.contract import Contract, Reading, Unusable
from second_opinion.protocols.debate.result import Point

MAX_POINTS = 5  # new ones in a turn

_KEYS = ("points", "accept", "withdraw")
_OBJECT = re.compile(r"""(?:```\w{0,9}\s{0,9})?(\{)\s{0,99}["'](\w{1,40})["']\s{0,9}:""")
_FENCE_END = re.compile(r"(?:\s{0,9}```)?")
_SEARCHED = 50  # objects, from the end


class Move(Struct, frozen=True):
    argument: str
    tallied: bool = False
    points: tuple[str, ...] = ()
    accept: tuple[str, ...] = ()
    withdraw: tuple[str, ...] = ()


def _read(answer: str) -> Reading[Move]:
    """Prose, then a tally in JSON. A model may also put its prose inside that object."""
    if not (found := _last_tally(answer)):
        return Reading(Move(read_prose(answer).value))
    tally, around = found.value
    if stated_inability([tally], _KEYS):
        raise Unusable(UNABLE)
    inside = (value for key, value in tally.items() if key not in _KEYS and isinstance(value, str))
    argument = "\n\n".join(
        filter(None, (text(each, len(answer)).strip() for each in (around, *inside)))
    )
    points = _listed(tally.get("points") or tally.get("claims"), "claim", "point", "text", "title")
    accept, withdraw = (tuple(map(_point_id, _listed(tally.get(key), "id"))) for key in _KEYS[1:])
    if not (argument or points or accept or withdraw):
        raise Unusable("the turn says nothing")
    return Reading(Move(argument, True, tuple(points[:MAX_POINTS]), accept, withdraw), found.loss)


def _last_tally(answer: str) -> Reading[tuple[Object, str]] | None:
    """With the text around it. Only the last is the seat's own: an earlier one is quoted or echoed."""
    last, broken, read_to = None, None, 0
    for match in deque(_OBJECT.finditer(answer), _SEARCHED):
        if match.start(1) < read_to:
            continue
        try:
            value, read_to = json.JSONDecoder(strict=False).raw_decode(answer, match.start(1))
        except (ValueError, RecursionError):
            broken = match if match[2] in _KEYS else broken
            continue
        rest = _FENCE_END.sub("", answer[read_to:], count=1)
        # JSON that the argument merely talks about may have one of the keys too.
        if len(value.keys() & _KEYS) > bool(rest.strip()):
            last, broken = Reading((value, answer[: match.start()] + rest)), None
    if not broken:
        return last
    try:
        repaired = find_object(answer[broken.start() :], _KEYS)
    except Unusable:
        return None
    # Where it ends is unknown, so no text is taken out.
    return Reading((repaired.value, answer), repaired.loss)


def _listed(values: Any, *names: str) -> list[str]:
    """Each entry's text, which an entry that is an object has under one of `names`."""
    entries = values if isinstance(values, list) else [values]
    texts = (
        next(filter(None, map(Item(v).get, names)), "") if isinstance(v, dict) else v
        for v in entries
    )
    return [each for value in texts if (each := text(value, MAX_NAME).strip())]


def _point_id(name: str) -> str:
    return Item({"id": f"P{name}" if name.isdigit() else name}).id


TURN = Contract(_read)


def after(points: Sequence[Point], move: Move, by: str, turn: int) -> list[Point]:
    """Silence is never agreement."""

    def moved(point: Point) -> Point:
        if point.by == by:
            return replace(point, status="withdrawn") if point.id in move.withdraw else point
        accepted = point.status == "open" and point.id in move.accept
        return replace(point, answered=True, status="agreed" if accepted else point.status)

    own = {point.text for point in points if point.by == by}
    new = enumerate(
        (said for said in dict.fromkeys(move.points) if said not in own), len(points) + 1
    )
    return [
        *map(moved, points),
        *(Point(id=f"P{number}", text=said, by=by, turn=turn) for number, said in new),
    ]
