"""Fits a seat's effort to the levels that a model has."""

from collections.abc import Collection

from second_opinion.model.seat import EFFORTS


def nearest_effort(effort: str, levels: Collection[str]) -> str:
    """Return the level nearest to `effort`, the higher of two, or "" if there is none to compare."""
    if effort in levels:
        return effort
    if effort not in EFFORTS:
        return ""
    known = [level for level in reversed(EFFORTS) if level in levels]
    return min(
        known, key=lambda level: abs(EFFORTS.index(level) - EFFORTS.index(effort)), default=""
    )
