"""Which seats earn their place, from the ledger."""

from collections import Counter
from statistics import median

from second_opinion.errors import HistoryError
from second_opinion.history import ledger
from second_opinion.model.call import Usage
from second_opinion.model.stats import SeatStats
from second_opinion.nesting import refuse_if_nested


def stats() -> list[SeatStats]:
    """Sum up each seat's calls and findings, with the most used seat first."""
    refuse_if_nested()
    by_seat: dict[str, list[ledger.LedgerLine]] = {}
    try:
        for entry in ledger.entries():
            for line in entry.lines:
                by_seat.setdefault(line.seat, []).append(line)
    except OSError as error:
        raise HistoryError(
            f"cannot read {ledger.path()}: {error.strerror}. Check its permissions."
        ) from error
    return sorted(
        (_totals(*item) for item in by_seat.items()), key=lambda each: (-each.calls, each.seat)
    )


def _totals(seat: str, lines: list[ledger.LedgerLine]) -> SeatStats:
    times = [line.seconds for line in lines if line.seconds is not None and not line.failure]
    failures = Counter(line.failure for line in lines if line.failure)
    findings = sum((Counter(line.findings) for line in lines if line.findings), Counter[str]())
    raised = findings["agreed"] + findings["alone"] + findings["dropped"]
    return SeatStats(
        seat=seat,
        models=tuple(dict.fromkeys(line.model for line in lines if line.model)),
        calls=len(times) + failures.total(),
        failures=dict(failures),
        median_seconds=round(median(times), 1) if times else None,
        usage=sum((line.usage for line in lines), Usage()),
        agreed=findings["agreed"],
        alone=findings["alone"],
        rejected=findings["rejected"],
        fixed=findings["fixed"],
        dropped=findings["dropped"],
        dropped_rate=round(findings["dropped"] / raised, 3) if raised else None,
    )
