import pytest
from msgspec.structs import replace

from second_opinion.config.values import parse_seat
from second_opinion.model.seat import Panel, Panelist
from second_opinion.protocols.review.strength import at_least_as_strong


def panel(specs, chair="", **changes):
    seats = tuple(Panelist(spec, replace(parse_seat(spec), **changes)) for spec in specs.split())
    return Panel(panelists=seats, chair=Panelist("Chair", parse_seat(chair)) if chair else None)


@pytest.mark.parametrize(
    ("have", "wanted", "enough"),
    [
        (panel("x:a y:b"), panel("y:b x:a"), True),
        (panel("x:a@max x:a@low"), panel("x:a@low x:a@high"), True),
        (panel("x:a", "x:c@high"), panel("x:a", "x:c@low"), True),
        (panel("x:a"), panel("x:a x:a"), False),
        (panel("x:a@low"), panel("x:a@high"), False),
        (panel("x:a@high"), panel("x:a"), False),
        (panel("x:a"), panel("x:a@low"), False),
        (panel("x:a", advisory=True), panel("x:a"), False),
        (panel("x:a", lens="security"), panel("x:a"), False),
        (panel("x:a", "x:tiny"), panel("x:a"), False),
        (panel("x:a", fallback=(parse_seat("x:tiny"),)), panel("x:a"), False),
        (
            panel("x:a", fallback=(parse_seat("x:b"),)),
            panel("x:a", fallback=(parse_seat("x:b"),)),
            True,
        ),
    ],
)
def test_each_wanted_seat_needs_its_own_match(have, wanted, enough):
    assert at_least_as_strong(have, 1, wanted, 1) is enough


def test_a_lower_quorum_is_weaker():
    same = panel("x:a y:b")
    assert [at_least_as_strong(same, quorum, same, 2) for quorum in (1, 2, 3)] == [
        False,
        True,
        True,
    ]
