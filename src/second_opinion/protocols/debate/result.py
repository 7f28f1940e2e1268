"""The result of `so debate`. It names no winner."""

from typing import Literal

from msgspec import Struct

from second_opinion.errors import Exit
from second_opinion.model.result import Opinion, Result

Style = Literal["critic", "opponents"]


class Point(Struct, frozen=True, kw_only=True):
    """A claim by one side. Only the other side can make it agreed, and only its own can withdraw it."""

    id: str
    text: str
    by: str
    turn: int
    status: Literal["open", "agreed", "withdrawn"] = "open"
    answered: bool = False  # the other side has had a turn since


class Speech(Opinion, frozen=True, kw_only=True, omit_defaults=True):
    turn: int
    role: str


class DebateResult(Result, frozen=True, kw_only=True):
    kind = "debate"

    question: str
    style: Style
    turns: int  # as planned
    complete: bool
    transcript: tuple[Speech, ...]
    agreements: tuple[Point, ...]
    open_points: tuple[Point, ...]
    withdrawn: tuple[Point, ...]

    @property
    def outcome(self) -> Exit:
        return Exit.OK if self.complete else Exit.ERROR

    @property
    def panelists(self) -> tuple[Speech, ...]:
        return tuple({speech.label: speech for speech in self.transcript}.values())
