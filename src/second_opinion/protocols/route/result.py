"""The answer of `so route`."""

from typing import Literal

from msgspec import Struct

from second_opinion.errors import Exit, SoError

Level = Literal["direct", "light", "full"]


class Route(Struct, frozen=True, kw_only=True):
    schema: int = 1
    route: Level
    reasons: tuple[str, ...]
    triggers: tuple[str, ...] = ()  # an ID for each reason that calls for a panel
    target: str = ""  # empty for a task alone
    digest: str = ""  # of the change, as in a review's result
    lines: int = 0
    files: int = 0
    risks: tuple[str, ...] = ()  # the kinds of risk path that the change touches
    council_scale: bool = False  # its size or a risk path alone calls for a panel
    project: str = ""
    documents: tuple[str, ...] = ()  # that project's sources of truth
    notices: tuple[str, ...] = ()

    @property
    def needs_panel(self) -> bool:
        return self.route != "direct"

    @property
    def exit_code(self) -> Exit:
        return Exit.BLOCKED if self.needs_panel else Exit.OK


class NoPanelNeeded(SoError):
    """`review(if_needed=True)` did not review. It is no result, so that nobody can take it for a pass."""

    exit_code = Exit.OK

    def __init__(self, route: Route) -> None:
        super().__init__(f"not reviewed, as no panel is needed. {' '.join(route.reasons)}")
        self.route = route
