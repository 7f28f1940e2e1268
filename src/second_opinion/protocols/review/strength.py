"""Whether one panel's verdict may stand in for another's."""

from second_opinion.model.seat import EFFORTS, Panel, Seat
from second_opinion.protocols.review.readers import enough_effort, seat_hash


def at_least_as_strong(panel: Panel, quorum: int, wanted: Panel, wanted_quorum: int) -> bool:
    """Say whether `panel` has each of `wanted`'s voting seats, its chair and its quorum, at no less effort."""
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
    if seat_hash(seat) != seat_hash(wanted):
        return False
    if not all(
        any(_covers(spare, each) for each in (wanted, *wanted.fallback)) for spare in seat.fallback
    ):
        return False  # a fallback may have answered in its place
    return enough_effort(seat.effort, wanted.effort)


def _effort(seat: Seat) -> int:
    """Return the rank of a seat's effort, or -1 for a backend's own default, whose rank is unknown."""
    return EFFORTS.index(seat.effort) if seat.effort in EFFORTS else -1
