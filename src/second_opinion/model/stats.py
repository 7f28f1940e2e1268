"""What `so runs stats` shows."""

from msgspec import Struct

from second_opinion.model.call import Usage


class SeatStats(Struct, frozen=True, kw_only=True):
    seat: str
    models: tuple[str, ...]  # those that really answered
    calls: int
    failures: dict[str, int]  # by kind
    median_seconds: float | None  # of the calls that answered
    usage: Usage
    agreed: int  # findings that another family raised too
    alone: int
    rejected: int
    fixed: int
    dropped: int  # findings whose quote was not found
    dropped_rate: float | None
