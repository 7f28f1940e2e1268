"""A dry run: a command goes as far as its first calls, and says what they would send."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, ParamSpec

from second_opinion.engine.money import MoneyBudget
from second_opinion.engine.seats import BYTES_PER_TOKEN, Seats
from second_opinion.model.plan import Delivery, Plan
from second_opinion.model.reply import Ask
from second_opinion.model.result import Result
from second_opinion.model.seat import Panel, Panelist, Seat

P = ParamSpec("P")

_DRY_RUN = ContextVar("dry_run", default=False)


class Planned(Exception):
    """Ends a dry run at the point where a real one would start to spend."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan


def dry_run(command: Callable[P, Result], /, *args: P.args, **kwargs: P.kwargs) -> Plan:
    """Return what `command(*args, **kwargs)` would send to whom in its first round.

    Nothing is called, run or stored.
    """
    token = _DRY_RUN.set(True)
    try:
        command(*args, **kwargs)
    except Planned as planned:
        return planned.plan
    finally:
        _DRY_RUN.reset(token)
    return Plan(subject="", files=(), deliveries=(), notices=())


def is_dry_run() -> bool:
    return _DRY_RUN.get()


def deliveries(
    panel: Panel, seats: Seats, budget: MoneyBudget, asks: Sequence[Ask[Any]], *, grants_files: bool
) -> tuple[Delivery, ...]:
    """List what each seat and fallback would be sent, with those that are called first."""
    rows = []
    for panelist in panel.everyone:
        own = [ask for ask in asks if ask.panelist == panelist]
        rows.append(
            _delivery(seats, budget, panelist.seat, _role(panelist, panel), own, grants_files)
        )
        for fallback in panelist.seat.fallback:
            rows.append(_delivery(seats, budget, fallback, "fallback", (), grants_files))
    return tuple(sorted(rows, key=lambda row: (not row.calls, row.seat)))


def _role(panelist: Panelist, panel: Panel) -> str:
    if panelist == panel.chair:
        return "chair"
    if panelist.seat.advisory:
        return "advisory"
    return "panelist"


def _delivery(
    seats: Seats,
    budget: MoneyBudget,
    seat: Seat,
    role: str,
    asks: Sequence[Ask[Any]],
    grants_files: bool,
) -> Delivery:
    traits = seats.traits(seat)
    size = sum(len(ask.prompt.system.encode()) + len(ask.prompt.text.encode()) for ask in asks)
    return Delivery(
        seat=seat.spec,
        recipient=traits.recipient,
        calls=len(asks),
        bytes=size,
        tokens=size // BYTES_PER_TOKEN,
        reads_files=grants_files and (traits.reads_files or traits.reads_through_tools),
        unconfined=grants_files and traits.unconfined,
        role=role,
        retention=traits.retention,
        metered=budget.is_billed(seat),
        cost_usd=budget.estimate(seat, asks) if budget.is_billed(seat) else None,
    )
