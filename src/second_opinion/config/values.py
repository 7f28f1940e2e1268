"""The small languages that flags and config keys share: seat specs and durations."""

import re

from second_opinion.model.seat import EFFORTS, Seat
from second_opinion.text.nearest import nearest

_UNITS = {
    "ns": 1e-9,
    "us": 1e-6,
    "µs": 1e-6,
    "μs": 1e-6,
    "ms": 1e-3,
    "s": 1.0,
    "m": 60.0,
    "h": 3600.0,
}
_LONGEST = 9e9  # seconds; Go's durations and Python's timers both end just past this
_TERM = rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})"


def parse_duration(text: str) -> float:
    """Return the seconds of a duration in Go's syntax. Raise ValueError for anything else."""
    if text != "0" and not re.fullmatch(rf"\+?(?:{_TERM})+", text):
        raise ValueError(f"{text!r} is not a duration. Write one such as 90s, 15m or 1h30m.")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_TERM, text))
    if seconds > _LONGEST:
        raise ValueError(f"{text!r} is too long a duration. Write one such as 90s, 15m or 1h30m.")
    return seconds


def parse_seat(spec: str) -> Seat:
    """Read `backend[:model][@effort]`. Raises ValueError."""
    head, at, suffix = spec.strip().rpartition("@")
    if not at or (suffix and not suffix.isalpha()):  # `@20250514` is part of a model's name
        head = spec.strip()
        suffix = ""
    backend, _, model = head.partition(":")
    seat = Seat(backend=backend, model=model, effort=suffix.lower())
    check_seat(seat)
    return seat


def check_seat(seat: Seat) -> None:
    """Raise ValueError for a seat that could not be put on a command line as it stands."""
    if not seat.backend:
        raise ValueError(
            "no backend is named. A seat is backend[:model][@effort], such as claude:opus@high."
        )
    for field in ("name", "backend", "model", "effort", "provider", "family"):
        if not getattr(seat, field).isprintable():
            raise ValueError(f"{field} holds a control character. Remove it.")
    if seat.model.startswith("-") or seat.provider.startswith("-"):
        raise ValueError("a model or provider cannot start with '-'.")
    if seat.effort and seat.effort not in EFFORTS:
        raise ValueError(f"unknown effort {seat.effort!r}. {nearest(seat.effort, EFFORTS)}")
    if seat.context_tokens and seat.context_tokens < 4096:
        raise ValueError("context_tokens must be at least 4096.")
