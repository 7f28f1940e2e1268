"""The result of `so review`, `so recheck` and `so cross`. docs/review.schema.json is generated from these."""

from collections import Counter, defaultdict
from typing import Literal

from msgspec import Struct

from second_opinion.errors import Exit
from second_opinion.model.call import ErrorKind
from second_opinion.model.evidence import CommandRun, Reproduction
from second_opinion.model.finding import Severity
from second_opinion.model.result import Opinion, Result
from second_opinion.model.target import Omitted, TargetFile

Verdict = Literal["pass", "block", "inconclusive"]
Status = Literal["open", "rejected", "fixed", "withdrawn", "dismissed"]
Role = Literal["verifier", "cross", "recheck", "proof", "author", "script"]

EXITS: dict[Verdict, Exit] = {"pass": Exit.OK, "block": Exit.BLOCKED, "inconclusive": Exit.INCONCLUSIVE}
IMPORTED = "Imported review"
AUTHOR = "Author"
CODE = "so"


class Position(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How one seat put a finding."""

    by: str
    family: str = ""  # absent while the panel is blind, and for an imported review
    title: str
    severity: Severity
    detail: str = ""


class Judgement(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What someone said of a finding after it was raised. `quote` is set only if it was found."""

    by: str
    role: Role
    round: int = 0
    stance: str
    reason: str = ""
    file: str = ""
    line: int = 0
    quote: str = ""
    effect: str = ""  # what `so` made of it, where that is not plain


class Reported(Struct, frozen=True, kw_only=True):
    """One defect, however many seats raised it."""

    id: str
    file: str
    line: int
    quote: str
    severity: Severity
    title: str
    raised_by: tuple[str, ...]
    families: int
    status: Status = "open"
    evidence: Literal["reproduced", "quote", "none"] = "quote"  # "none" only in `unsettled`
    blocking: bool = False  # open, and at or above the threshold
    end_line: int = 0
    side: Literal["new", "old"] = "new"  # "old" quotes a line that the change removes
    category: str = ""
    security: bool = False
    detail: str = ""
    fix: str = ""
    excerpt: tuple[str, ...] = ()  # the lines around it, each as `[+-]NUMBER|text`
    positions: tuple[Position, ...] = ()
    rulings: tuple[Judgement, ...] = ()
    proof: Reproduction | None = None
    better_tested: bool = False  # it survived cross-examination, which is no further vote
    deadlocked: bool = False
    held_on: str = ""  # a hash of the code on which it was last held open
    raised_in: int = 0
    closed_in: int | None = None

    @property
    def by_code(self) -> bool:
        """Whether `so` itself raised it, so that no seat has a say."""
        return self.raised_by == (CODE,)


class Dropped(Struct, frozen=True, kw_only=True):
    title: str
    raised_by: tuple[str, ...]
    reason: str
    file: str
    severity: Severity


class Strength(Struct, frozen=True):
    text: str
    raised_by: tuple[str, ...]


class SeatReport(Opinion, frozen=True, kw_only=True, omit_defaults=True):
    """All of one seat's calls in one step. Only a valid reply counts toward the quorum; "complete" means all were."""

    status: Literal["complete", "partial", "invalid", "failed"]
    error_kind: ErrorKind | None
    role: Role | None = None
    advisory: bool = False
    dropped: int = 0
    reviewed: tuple[str, ...] = ()  # the files that it says it read


class Part(Struct, frozen=True, kw_only=True):
    """What one call held."""

    seat: str
    files: tuple[str, ...]
    counted: bool


class Coverage(Struct, frozen=True, kw_only=True):
    reviewed: tuple[str, ...] = ()
    not_reviewed: tuple[Omitted, ...] = ()
    parts: tuple[Part, ...] = ()


class ReviewResult(Result, frozen=True, kw_only=True):
    kind = "review"

    verdict: Verdict
    reason: str
    needs_person: bool
    single_vendor: bool
    target: str
    root: str  # the folder that paths start from
    digest: str
    fail_on: Severity
    min_families: int
    findings: tuple[Reported, ...]
    unsettled: tuple[Reported, ...]  # blocking, in a real file, but with no quote that could be found
    advisory: tuple[Reported, ...]
    dropped: tuple[Dropped, ...]
    strengths: tuple[Strength, ...]
    seats: tuple[SeatReport, ...]
    further_calls: tuple[SeatReport, ...]
    coverage: Coverage
    command: CommandRun | None
    last_number: int  # of the last finding ID given out, so that none is used twice
    change: tuple[TargetFile, ...] = ()  # hunks only; left out of `--format json`

    @property
    def outcome(self) -> Exit:
        return Exit.NEEDS_PERSON if self.needs_person else EXITS[self.verdict]

    @property
    def panelists(self) -> tuple[SeatReport, ...]:
        return self.seats

    def tally(self) -> dict[str, Counter[str]]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for finding in (*self.findings, *self.advisory):
            for label in finding.raised_by:
                counts[label]["agreed" if finding.families > 1 else "alone"] += finding.raised_in == self.round
                counts[label][finding.status] += finding.closed_in == self.round
        for dropped in self.dropped:
            for label in dropped.raised_by:
                counts[label]["dropped"] += 1
        return counts
