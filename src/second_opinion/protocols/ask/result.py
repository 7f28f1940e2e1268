"""The result of `so ask`."""

from second_opinion.errors import Exit
from second_opinion.model.result import Opinion, Result


class AskResult(Result, frozen=True, kw_only=True, omit_defaults=True):
    kind = "ask"

    workspace: str = ""
    attached: str = ""
    opinions: tuple[Opinion, ...]
    synthesis: Opinion | None = None
    chair_skipped: str = ""
    chair_clipped: tuple[str, ...] = ()
    question: str = ""  # its start; the record has the whole prompt

    @property
    def outcome(self) -> Exit:
        return Exit.OK if any(opinion.output for opinion in self.opinions) else Exit.ERROR

    @property
    def panelists(self) -> tuple[Opinion, ...]:
        return self.opinions
