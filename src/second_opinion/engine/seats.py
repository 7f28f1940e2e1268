"""The backends behind a run's seats, and what is known about each seat beforehand."""

from second_opinion.backends import AGENT_CLIS, open_backend
from second_opinion.cancel import Cancel
from second_opinion.engine.pace import Pace
from second_opinion.engine.windows import Windows
from second_opinion.errors import ConfigError
from second_opinion.model.call import (
    Backend,
    Call,
    CallError,
    Completion,
    Problem,
    Readiness,
    Traits,
)
from second_opinion.model.seat import BackendConfig, Panel, Seat

BYTES_PER_TOKEN = 3  # low for prose, about right for code
# Fits any current hosted model, and keeps a part small enough to be read with care.
_UNKNOWN_ROOM = 140_000
_MOST_ROOM = 600_000


class _Missing:
    """A broken plug-in, or a backend that has left the config since the run began. Only its own seat fails."""

    def __init__(self, why: str) -> None:
        self.why = why

    def traits(self, seat: Seat) -> Traits:
        return Traits(recipient="nobody")

    def complete(self, call: Call) -> Completion:
        raise CallError("setup", self.why)

    def probe(self, cancel: Cancel) -> Readiness:
        return Readiness(installed=False, problems=(Problem(self.why, ""),))

    def models(self, cancel: Cancel) -> list[str]:
        return []


class Seats:
    def __init__(self, configs: dict[str, BackendConfig]) -> None:
        self.configs = configs
        self._open: dict[str, Backend] = {}
        self._paces: dict[tuple[str, str], Pace] = {}
        self._windows = Windows()

    def backend(self, name: str) -> Backend:
        if name not in self._open:
            try:
                self._open.setdefault(
                    name, open_backend(name, self.configs.get(name, BackendConfig()))
                )
            except ConfigError as error:
                self._open.setdefault(name, _Missing(str(error)))
        return self._open[name]

    def traits(self, seat: Seat) -> Traits:
        return self.backend(seat.backend).traits(seat)

    def pace(self, seat: Seat) -> Pace:
        return self._paces.setdefault((seat.backend, seat.model), Pace())

    def reads_files(self, seat: Seat) -> bool:
        return any(self.traits(each).reads_files for each in (seat, *seat.fallback))

    def sees_project(self, seat: Seat) -> bool:
        """Say whether it or a fallback can read the project, in a copy or through our tools."""
        line = (seat, *seat.fallback)
        return self.reads_files(seat) or any(self.traits(each).reads_through_tools for each in line)

    def locked_down(self, seat: Seat) -> bool:
        """Say whether it and its fallbacks can only read.

        That holds for agent CLIs on our own command lines, and for seats without tools.
        """
        for each in (seat, *seat.fallback):
            config = self.configs.get(each.backend, BackendConfig())
            ours = (config.type or each.backend) in AGENT_CLIS and not (
                config.command or config.args
            )
            if self.traits(each).reads_files and not ours:
                return False
        return True

    def assign_copies(self, panel: Panel) -> dict[str, int]:
        """Give each seat that reads files the number of its copy of the project, by label.

        Locked-down seats share one. Any other gets its own, so a change has one possible author.
        """
        owners: dict[str, int] = {}
        copies = {}
        for each in panel.everyone:
            if self.reads_files(each.seat):
                owner = "" if self.locked_down(each.seat) else each.label
                copies[each.label] = owners.setdefault(owner, len(owners))
        return copies

    def room(self, seat: Seat) -> int:
        """Return the bytes of prompt that the seat and its fallbacks can all take.

        A third of a window is left for the answer.
        """
        sizes = [_MOST_ROOM]
        for each in (seat, *seat.fallback):
            sizes.append(_room_in(each.context_tokens) or _UNKNOWN_ROOM)
            sizes.append(self._windows.room(self._window_name(each)) or _MOST_ROOM)
            sizes.append(self.traits(each).max_prompt_bytes or _MOST_ROOM)
        return min(sizes)

    def note_too_long(self, seat: Seat, size: int, context_tokens: int) -> None:
        """Lower the seat's room after it refused `size` bytes. Its error may have stated its window."""
        stated = _room_in(context_tokens)
        self._windows.shrink(self._window_name(seat), stated if 0 < stated < size else size // 2)

    def note_answer(self, seat: Seat, size: int) -> None:
        self.pace(seat).answered()
        self._windows.answered(self._window_name(seat), size)

    def _window_name(self, seat: Seat) -> str:
        """Name the model and its settings, so that what was learned ends when the user changes one."""
        settings = (seat.backend, seat.model, seat.context_tokens, seat.max_output_tokens)
        return " ".join(map(str, (self.traits(seat).recipient, *settings)))


def _room_in(context_tokens: int) -> int:
    return context_tokens * BYTES_PER_TOKEN * 2 // 3
