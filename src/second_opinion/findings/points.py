"""A debater's turn, and what it does to the points on the table."""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from second_opinion.findings.extract import find_object
from second_opinion.findings.fields import MAX_NAME, Item, text
from second_opinion.model.contract import Contract, Reading, Unusable
from second_opinion.model.debate import Point

MAX_POINTS = 5  # new ones in a turn

_KEYS = ("points", "accept", "withdraw")
_TALLY = re.compile(rf"""(?:```\w{{0,9}}\s{{0,9}})?\{{\s{{0,99}}["'](?:{"|".join(_KEYS)})["']\s{{0,9}}:""")
_END = re.compile(r"\]\s{0,99}\}(?:\s{0,9}```)?")


class Move(Struct, frozen=True):
    argument: str
    tallied: bool = False
    points: tuple[str, ...] = ()
    accept: tuple[str, ...] = ()
    withdraw: tuple[str, ...] = ()


def _read(answer: str) -> Reading[Move]:
    """Prose, then a tally in JSON. Only the last tally is the seat's own: an earlier one is quoted or echoed."""
    if not (starts := [match.start() for match in _TALLY.finditer(answer)]):
        return Reading(Move(answer))
    tail = answer[starts[-1] :]
    try:
        found = find_object(tail, _KEYS)
    except Unusable:
        return Reading(Move(answer))
    ends = [match.end() for match in _END.finditer(tail)]
    argument = (answer[: starts[-1]] + (tail[ends[-1] :] if ends else "")).strip()

    def listed(key: str) -> list[str]:
        values = found.value.get(key)
        return [each for v in (values if isinstance(values, list) else [values]) if (each := text(v, MAX_NAME).strip())]

    accept, withdraw = (tuple(Item({"id": name}).id for name in listed(key)) for key in _KEYS[1:])
    if not (argument or listed("points") or accept or withdraw):
        raise Unusable("the turn says nothing")
    return Reading(Move(argument, True, tuple(listed("points")[:MAX_POINTS]), accept, withdraw), found.loss)


TURN = Contract(_read)


def after(points: Sequence[Point], move: Move, by: str, turn: int) -> list[Point]:
    """Silence is never agreement."""

    def moved(point: Point) -> Point:
        if point.by == by:
            return replace(point, status="withdrawn") if point.id in move.withdraw else point
        accepted = point.status == "open" and point.id in move.accept
        return replace(point, answered=True, status="agreed" if accepted else point.status)

    own = {point.text for point in points if point.by == by}
    new = enumerate((said for said in dict.fromkeys(move.points) if said not in own), len(points) + 1)
    return [*map(moved, points), *(Point(id=f"P{number}", text=said, by=by, turn=turn) for number, said in new)]
