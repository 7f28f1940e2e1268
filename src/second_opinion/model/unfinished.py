"""What stands in for the result of a round that is still running, or whose worker died."""

from typing import Literal

from second_opinion.errors import Exit
from second_opinion.model.result import Opinion, Result
from second_opinion.model.rounds import CONVERSATIONS


class Unfinished(Result, frozen=True, kw_only=True):
    kind = "unfinished"

    status: Literal["running", "failed"]
    error: str
    opinions: tuple[Opinion, ...]  # the replies that had arrived

    @property
    def outcome(self) -> Exit:
        has_no_verdict = self.mode in CONVERSATIONS
        return Exit.ERROR if has_no_verdict and self.status == "failed" else Exit.INCONCLUSIVE

    @property
    def panelists(self) -> tuple[Opinion, ...]:
        return self.opinions
