"""The shape that a reply must have."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from msgspec import Struct

T = TypeVar("T")


class Unusable(Exception):
    """A reply that holds nothing of the shape that was asked for."""


class Reading(Struct, Generic[T], frozen=True):
    value: T
    loss: str = ""  # what was repaired or left out; such a reply never counts toward a quorum


class Contract(Struct, Generic[T], frozen=True):
    read: Callable[[str], Reading[T]]  # raises Unusable
    schema: dict[str, Any] | None = None


PROSE: Contract[str] = Contract(Reading)
