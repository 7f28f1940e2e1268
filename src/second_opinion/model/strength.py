"""Whether one panel's verdict may stand in for another's."""

from second_opinion.model.family import seat_family, voting_families
from second_opinion.model.seat import EFFORTS, Panel, Seat


def default_quorum(panel: Panel) -> int:
    """Return the number of families that must review each part, unless the user sets it."""
    return min(len(voting_families(panel)), 2)


def at_least_as_strong(panel: Panel, quorum: int, wanted: Panel, wanted_quorum: int) -> bool:
    """Say whether `panel` has each of `wanted`'s voting seats, its chair and its quorum, at no less effort.

    Nothing ranks two models, so a seat is matched only by the same model.
    """
    if quorum < wanted_quorum or not _same_chair(panel, wanted):
        return False
    # Lowest effort first, so that each wanted seat takes the least that will do.
    spare = sorted((each.seat for each in panel.voting), key=_effort)
    for seat in (each.seat for each in wanted.voting):
        match = next((each for each in spare if _covers(each, seat)), None)
        if match is None:
            return False
        spare.remove(match)
    return True


def _same_chair(panel: Panel, wanted: Panel) -> bool:
    """Say whether the panel's chair can stand for the wanted one.

    The chair verifies findings, so another one could have rejected a true blocker.
    """
    if panel.chair and wanted.chair:
        return _covers(panel.chair.seat, wanted.chair.seat)
    return not panel.chair and not wanted.chair


def _covers(seat: Seat, wanted: Seat) -> bool:
    if _identity(seat) != _identity(wanted):
        return False
    if not all(
        any(_covers(spare, each) for each in (wanted, *wanted.fallback)) for spare in seat.fallback
    ):
        return False  # a fallback may have answered in its place
    return seat.effort == wanted.effort or _effort(seat) > _effort(wanted) >= 0


def _identity(seat: Seat) -> tuple[str, ...]:
    return seat.backend, seat.provider, seat.model, seat_family(seat), seat.lens


def _effort(seat: Seat) -> int:
    """Return the rank of a seat's effort, or -1 for a backend's own default, whose rank is unknown."""
    return EFFORTS.index(seat.effort) if seat.effort in EFFORTS else -1
