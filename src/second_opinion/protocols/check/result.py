"""The result of `so check`."""

from typing import Literal

from msgspec import Struct, field

from second_opinion.model.evidence import CommandRun
from second_opinion.model.inputs import ReviewInputs
from second_opinion.model.reported import Dropped, Reported
from second_opinion.model.result import SeatReport, VerdictResult
from second_opinion.model.target import Omitted, Target


class CheckRuling(Struct, frozen=True, kw_only=True):
    """What a reviewer or the author said of a check. `quote` is set only if it was found."""

    by: str
    round: int
    stance: Literal["pass", "fail", "rebuttal", "override"]
    reason: str = ""
    file: str = ""
    line: int = 0
    quote: str = ""
    side: Literal["new", "old"] = "new"
    void: str = ""  # why it does not count


class Check(Struct, frozen=True, kw_only=True):
    """One of the user's checks (C1…), or a blocking regression (F1…), which must pass in the same way."""

    id: str
    text: str
    status: Literal["pass", "fail", "unjudged", "overridden"] = "unjudged"
    split: bool = False  # its last reviewers disagreed
    disputed: int = 0  # how often it has failed in spite of a rebuttal
    ruled_in: int = 0  # the round that gave it its status
    reopened: str = ""  # why a pass was put to reviewers again
    rulings: tuple[CheckRuling, ...] = ()


class CheckState(Struct, frozen=True, kw_only=True):
    """What a later round needs beside the last result."""

    inputs: ReviewInputs = field(name="basis")
    judged: Target | None = (
        None  # as the last whole round saw it, where that is not `inputs.target`
    )
    log: str = ""


class CheckResult(VerdictResult, frozen=True, kw_only=True):
    kind = "check"

    single_vendor: bool
    target: str
    digest: str
    rounds_used: int  # those in which reviewers reached a verdict
    checks: tuple[Check, ...]
    findings: tuple[Reported, ...]
    dropped: tuple[Dropped, ...]
    seats: tuple[SeatReport, ...]
    not_reviewed: tuple[Omitted, ...]
    command: CommandRun | None
    root: str = ""  # the folder that paths start from

    @property
    def panelists(self) -> tuple[SeatReport, ...]:
        return self.seats
