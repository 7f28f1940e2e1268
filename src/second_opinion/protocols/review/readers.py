"""Which seats of today's panel are those that a memory knows, and whose review stands for whose."""

from collections.abc import Iterator, Mapping
from itertools import count

from msgspec.structs import replace

from second_opinion.engine.seating import letters
from second_opinion.model.family import seat_family
from second_opinion.model.finding import at_least
from second_opinion.model.memory import Reader
from second_opinion.model.seat import EFFORTS, Panel, Panelist, Seat
from second_opinion.model.target import Target
from second_opinion.target.files import digest
from second_opinion.target.project import Project


def seat_hash(seat: Seat, lenses: Mapping[str, str] = {}) -> str:
    """Name a model and its lens without showing them. Nothing ranks two models, so only these match."""
    lens = lenses.get(seat.lens, seat.lens)
    return digest([seat.backend, seat.provider, seat.model, seat_family(seat), lens])[:12]


def stands_for(reader: Reader, wanted: Reader) -> bool:
    """Say whether a reader is the wanted seat, at no less effort, reach or strictness."""
    if reader.seat != wanted.seat or (wanted.shared and not reader.shared):
        return False
    if reader.filters not in ("", wanted.filters):
        return False
    if not at_least(wanted.fail_on, reader.fail_on):
        return False
    return enough_effort(reader.effort, wanted.effort)


def enough_effort(effort: str, wanted: str) -> bool:
    if effort in EFFORTS and wanted in EFFORTS:
        return EFFORTS.index(effort) >= EFFORTS.index(wanted)
    return effort == wanted  # a backend's own default has no known rank


def filters_hash(project: Project, target: Target) -> str:
    """Tell one set of path filters and exclusions from another. It is empty if there are none."""
    spec = target.spec
    if not spec.paths and not spec.exclude:
        return ""
    return digest([*map(project.relative, spec.paths), "", *spec.exclude])[:12]


def judge_hash(seat: Seat) -> str:
    return f"{seat_hash(seat)}{seat.effort}"


def with_known_labels(panel: Panel, labels: Mapping[str, str]) -> Panel:
    """Give each seat the letter that it had before, and new seats letters that nobody has had."""
    if not panel.anonymous or not labels:
        return panel
    free = {label: seat for label, seat in labels.items() if label.startswith("Panelist ")}
    unused = (label for label in _all_labels() if label not in labels)
    panelists = []
    for each in panel.panelists:
        own = seat_hash(each.seat)
        label = next((label for label, seat in free.items() if seat == own), None) or next(unused)
        free.pop(label, None)
        panelists.append(Panelist(label, each.seat))
    panelists.sort(key=lambda each: (len(each.label), each.label))
    return replace(panel, panelists=tuple(panelists))


def labels_of(panel: Panel) -> dict[str, str]:
    return {each.label: seat_hash(each.seat) for each in panel.panelists}


def _all_labels() -> Iterator[str]:
    return (f"Panelist {letters(index)}" for index in count())


def same_seats(one: Panel, other: Panel) -> bool:
    """Say whether two panels have the same models in the same roles, under the same labels."""
    first, second = (
        {each.label: (judge_hash(each.seat), each.seat.advisory) for each in panel.everyone}
        for panel in (one, other)
    )
    return first == second and (one.anonymous, one.profile) == (other.anonymous, other.profile)
