"""The result of `so followup`."""

from second_opinion.errors import Exit
from second_opinion.model.result import Opinion, Result


class FollowupResult(Result, frozen=True, kw_only=True, omit_defaults=True):
    kind = "followup"

    question: str
    opinions: tuple[Opinion, ...]

    @property
    def outcome(self) -> Exit:
        return Exit.OK if any(opinion.output for opinion in self.opinions) else Exit.ERROR

    @property
    def panelists(self) -> tuple[Opinion, ...]:
        return self.opinions
