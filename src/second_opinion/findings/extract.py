"""Find the JSON in a model's answer, whatever surrounds it and however it is broken."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from second_opinion.model.reply import Reading, Unusable

Object = dict[str, Any]

_OPENING = r"""\{\s{0,200}(?:["'“]|//|/\*|\w{1,40}\s?:|\Z)"""
_NEXT = re.compile(rf"{_OPENING}|^[ \t]{{0,8}}<(think|thinking|thought|reasoning)>", re.MULTILINE)
_NEXT_ITEM = re.compile(r"""\}[\s,]{0,200}(?=\{\s{0,200}["']?\w{1,40}["']?\s?:)""")
_SEPARATOR = re.compile(r"[^{\]]{0,2000}+")
_FIRST_KEY = re.compile(r"""(?:```\w{0,9}\s{0,9})?(\{)\s{0,99}["'](\w{1,40})["']\s{0,9}:""")
_FENCE_END = re.compile(r"(?:\s{0,9}```)?")
_LAST_OBJECTS = 50  # how many are tried, from the end, in the search for the last one

# A failed decode costs time in proportion to its position, so the search has a budget, counted in characters.
_SEARCH_BUDGET = 300_000_000
_ATTEMPT_COST = 5_000
# json-repair is quadratic on some input, so it gets small pieces and only so many.
_REPAIR_PIECE = 6_000
_REPAIR_BUDGET = 60_000
_MAX_SALVAGED = 1_000


class Conflict(Object):
    """An object that gave one key two values. It holds the first of each, and `other` the last."""

    other: Object


def combine(pairs: Iterable[tuple[str, Any]]) -> Object:
    """Build an object in which a repeated key never hides a value.

    Lists are joined, and a list beats anything else.
    """
    first: Object = {}
    last: Object = {}
    for key, value in pairs:
        if key not in first:
            first[key] = list(value) if isinstance(value, list) else value
        elif isinstance(first[key], list) and isinstance(value, list):
            first[key] += value
        elif isinstance(value, list):
            last[key] = first[key]
            first[key] = list(value)
        elif isinstance(value, dict) or first[key] != value:
            last[key] = value
    if not last:
        return first
    conflict = Conflict(first)
    conflict.other = first | last
    return conflict


_DECODER = json.JSONDecoder(object_pairs_hook=combine, strict=False)


def find_object(text: str, keys: Sequence[str]) -> Reading[Object]:
    """Join all the objects in `text` that have one of `keys`."""
    found = find_objects(text, keys)
    joined = join([part for value in found.value for part in within(value, keys)], keys)
    return Reading(joined.value, found.loss or joined.loss)


def find_last_object(text: str, keys: Sequence[str]) -> Reading[tuple[Object, str]] | None:
    """Return the last object that has `keys`, and the prose around it.

    In an answer that is mostly prose, an earlier object is quoted or echoed.
    """
    last = None
    broken = None
    read_to = 0
    for match in deque(_FIRST_KEY.finditer(text), _LAST_OBJECTS):
        if match.start(1) < read_to:
            continue
        try:
            value, read_to = json.JSONDecoder(strict=False).raw_decode(text, match.start(1))
        except (ValueError, RecursionError):
            if match[2] in keys:
                broken = match
            continue
        rest = _FENCE_END.sub("", text[read_to:], count=1)
        # JSON that the prose merely talks about may have one of the keys too.
        keys_needed = 2 if rest.strip() else 1
        if len(value.keys() & keys) >= keys_needed:
            last = Reading((value, text[: match.start()] + rest))
            broken = None
    if not broken:
        return last
    try:
        repaired = find_object(text[broken.start() :], keys)
    except Unusable:
        return None
    # Where it ends is unknown, so no text is taken out.
    return Reading((repaired.value, text), repaired.loss)


def join(objects: Sequence[Object], keys: Sequence[str]) -> Reading[Object]:
    if not objects:
        raise Unusable(f'the answer holds no JSON object with "{keys[0]}"')
    joined = combine(pair for value in objects for pair in value.items())
    values = (joined, *objects)
    torn = any(
        isinstance(v, Conflict) and any(v.get(key) is not v.other.get(key) for key in keys)
        for v in values
    )
    return Reading(joined, "the answer contradicts itself" if torn else "")


def within(value: Any, keys: Sequence[str], depth: int = 4) -> Iterator[Object]:
    """Yield the outermost objects in `value` that have one of `keys`.

    Models like to wrap their answer.
    """
    if isinstance(value, dict) and any(key in value for key in keys):
        yield value
    elif depth and isinstance(value, list):
        for child in value:
            yield from within(child, keys, depth - 1)
    elif depth and isinstance(value, dict) and value.get("type") != "object":  # else it is a schema
        for child in value.values():
            yield from within(child, keys, depth - 1)


def find_objects(text: str, keys: Sequence[str]) -> Reading[list[Object]]:
    """Return the objects outside the model's thinking, and what can be saved of broken ones.

    Only broken objects that have one of `keys` are repaired.
    """
    objects: list[Object] = []
    failed: list[int] = []
    unread: list[tuple[int, int]] = []
    loss = ""
    budget = _SEARCH_BUDGET
    position = read_to = 0
    while match := _NEXT.search(text, position):
        if budget < 0:
            loss = "the answer is too cluttered to search"
            break
        budget -= _ATTEMPT_COST
        start = match.start()
        position = start + 1
        if match[1]:
            end = text.find(f"</{match[1]}>", start)
            if end < 0:
                loss = "the answer is cut off"
                position = match.end()
                budget -= len(text)
                continue
        else:
            try:
                value, end = _DECODER.raw_decode(text, start)
            except (ValueError, RecursionError) as error:
                failed.append(start)
                if _ran_out(error, text):
                    loss = "the answer is cut off"
                    budget -= len(text)
                budget -= (
                    4 * error.pos - 3 * start
                    if isinstance(error, json.JSONDecodeError)
                    else len(text)
                )
                continue
            objects.append(value)
        unread.append((read_to, start))
        position = read_to = end
    unread.append((read_to, len(text)))
    if objects and text.find("</think>", read_to) >= 0:  # some models leave out the opening tag
        loss = loss or "its JSON is only a draft in its thinking"

    salvage = _Salvage(text, keys)
    if saved := salvage.objects(unread, failed):
        return Reading(objects + saved, loss or "the JSON was repaired")
    return Reading(objects, loss)


def _ran_out(error: Exception, text: str) -> bool:
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.pos >= len(text) or error.msg.startswith("Unterminated string")


class _Salvage:
    """Reads broken objects. Lists go item by item, so that one bad quote cannot swallow the items after it."""

    def __init__(self, text: str, keys: Sequence[str]) -> None:
        self._text = text
        self._budget = _REPAIR_BUDGET
        self._items_left = _MAX_SALVAGED
        names = "|".join(map(re.escape, keys))
        # `"findings": [...]` is talk about the shape, not an answer.
        self._key = re.compile(
            rf"""({names})["'”]?\s{{0,9}}:\s*+(?!\[\s*+(?:\.\.\.|…)\s*+\])(\[)?"""
        )

    def objects(self, unread: list[tuple[int, int]], failed: list[int]) -> list[Object]:
        text = self._text
        saved: list[Object] = []
        repaired: set[int] = set()
        marks = (mark for start, end in unread for mark in self._key.finditer(text, start, end))
        for count, mark in enumerate(marks):
            if count == _MAX_SALVAGED:
                return [*saved, {}]
            key = mark[1]
            here = mark.start()
            opening = next((start for start in reversed(failed) if start < here), -1)
            head = text[max(opening, here - _REPAIR_PIECE, 0) : here]
            enclosed = opening >= 0 and head.count("{") > head.count("}")
            items = list(self._items(mark.end())) if mark[2] else []
            if items:
                saved.append({key: items})
            if enclosed and opening not in repaired:
                repaired.add(opening)
                whole = self._repair(opening, len(text)) or {}
                saved.append(
                    {
                        name: value
                        for name, value in whole.items()
                        if not self._has_items(name, value)
                    }
                )
        return saved

    def _has_items(self, name: str, value: Any) -> bool:
        listed = isinstance(value, list) and value and isinstance(value[0], dict)
        return bool(listed and self._key.match(f"{name}:"))

    def _items(self, position: int) -> Iterator[Object | None]:
        text = self._text
        while self._items_left:
            gap = _SEPARATOR.match(text, position)
            start = gap.end() if gap else position
            if not text.startswith("{", start):
                return
            self._items_left -= 1
            piece = text[start : start + 4 * _REPAIR_PIECE]
            try:
                item, length = _DECODER.raw_decode(piece)
            except (ValueError, RecursionError):
                following = _NEXT_ITEM.search(piece)
                length = following.end() if following else len(piece)
                if (
                    (mark := self._key.search(piece, 0, length))
                    and mark[2]
                    and "]" in piece[: mark.start()]
                ):
                    length = piece.rindex("]", 0, mark.start())
                item = self._repair(start, start + length)
            yield item
            position = start + length

    def _repair(self, start: int, end: int) -> Object | None:
        if self._budget < 0:
            return None
        import json_repair

        piece = self._text[start : min(end, start + _REPAIR_PIECE)]
        self._budget -= len(piece)
        try:
            value = json_repair.loads(piece, skip_json_loads=True)
        except (ValueError, RecursionError):
            return None
        value = value[0] if isinstance(value, list) and value else value
        return value if isinstance(value, dict) else None
