import json

import pytest
from support.endpoint import Answer, Status

from second_opinion.errors import InputError, UsageError
from second_opinion.protocols.debate.api import debate
from second_opinion.protocols.debate.reply import TURN, Move

QUESTION = "Should we split the service?"


def turn(argument, points=(), accept=(), withdraw=()):
    return f"{argument}\n\n```json\n{json.dumps({'points': points, 'accept': accept, 'withdraw': withdraw})}\n```"


@pytest.fixture(autouse=True)
def seats(so, endpoint):
    """A debate needs no repository and no change."""
    so.seat(endpoint, "a", "b")


def test_seats_alternate_and_code_tallies_the_points(endpoint):
    endpoint.script["*"] = [
        turn(
            "As Claude, I favour it.",
            ["Deploys are coupled", "It is cheap", "Teams differ"],
            accept=["P1"],
        ),
        turn("It costs.", ["Latency grows"], accept=["p1", "P9"], withdraw=["P3"]),
        turn("Granted.", withdraw=["P2"], accept=["P3"]),
        turn("Last word.", ["Tracing is missing"]),
    ]
    result = debate(QUESTION)
    models = [request.model for request in endpoint.requests]
    assert models in (list("abab"), list("baba"))
    assert [each.id for each in (*result.agreements, *result.withdrawn)] == ["P1", "P2"]
    assert [(each.id, each.answered) for each in result.open_points] == [
        ("P3", True),
        ("P4", True),
        ("P5", False),
    ]
    assert [each.output for each in result.transcript][:2] == [
        "As a panelist, I favour it.",
        "It costs.",
    ]
    last = endpoint.requests[-1].text
    assert all(
        last.count(words) == 1 for words in (QUESTION, "I favour it.", "It costs.", "Granted.")
    )
    assert "Claude" not in last


def test_the_command_keeps_a_prose_transcript(so, endpoint, tmp_path):
    (tmp_path / "plan.md").write_text("THE PLAN\n")
    done = so("debate", QUESTION, "--style", "critic", "--turns", "2", "-f", "plan.md")
    assert (done.code, done.out.count("> A scripted answer.")) == (0, 2)
    assert "Turn 2: critic" in done.out
    assert all("THE PLAN" in request.text for request in endpoint.requests)
    assert so("runs", "show", "last").out == done.out


def test_a_failed_turn_stops_it_and_loses_nothing(endpoint):
    endpoint.script["*"] = [turn("For.", ["Deploys are coupled"]), Status(401)]
    result = debate(QUESTION)
    assert (result.exit_code, len(endpoint.requests), result.open_points[0].answered) == (
        1,
        2,
        False,
    )
    assert [(each.output, each.error_kind) for each in result.transcript] == [
        ("For.", None),
        ("", "auth"),
    ]


@pytest.mark.parametrize(
    "reply",
    [
        Answer(turn("Yes.", accept=["P1"]), finish="length"),
        turn("Quoted:", accept=["P1"]) + turn("No."),
    ],
)
def test_a_cut_off_or_quoted_tally_agrees_to_nothing(endpoint, reply):
    endpoint.script["*"] = [turn("For.", ["Deploys are coupled"]), reply]
    assert not debate(QUESTION, turns=2).agreements


def test_a_larger_panel_seats_two_families(so, endpoint):
    so.seat(endpoint, "a", {"model": "a2", "family": "a"}, "b", chair="c")
    debate(QUESTION)
    assert {request.model for request in endpoint.requests} == {"a", "b"}


@pytest.mark.parametrize(
    "arguments",
    [
        {"turns": 3},
        {"turns": 0},
        {"turns": 14},
        {"style": "duel"},
        {"seats": ["lab:a"]},
        {"max_calls": 3},
    ],
)
def test_bad_arguments_spend_nothing(endpoint, arguments):
    with pytest.raises((UsageError, InputError)):
        debate(QUESTION, **arguments)
    assert not endpoint.requests


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps({"argument": "Yes.", "points": ["Retries matter"], "accept": ["P1"]}),
        turn("Yes.", [{"id": "P2", "claim": "Retries matter"}], accept=[{"id": "P1"}]),
        turn("Yes.", ["Retries matter"], accept=[1]).replace("points", "claims"),
    ],
)
def test_a_tally_in_a_models_own_shape_counts(reply):
    assert TURN.read(reply).value == Move("Yes.", True, ("Retries matter",), ("P1",))


@pytest.mark.parametrize("sample", ['{"points": [1, 2]}', '{"accept": ["text/html"]}'])
def test_json_that_an_argument_talks_about_stays_in_it(sample):
    argument = f"Send {sample}, and not {{'rows': [3]}}. That is all."
    assert TURN.read(argument).value == Move(argument)
    assert TURN.read(turn(argument, ["It is small"])).value == Move(
        argument, True, ("It is small",)
    )


def test_a_broken_tally_keeps_its_points_and_the_text():
    reading = TURN.read(
        reply := "Yes.\n{'points': ['Retries matter'], 'accept': [],}\nThat is all."
    )
    assert (reading.value.argument, reading.value.points) == (reply, ("Retries matter",))
    assert reading.loss
