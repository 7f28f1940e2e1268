"""No gate exits with 0 on an answer that failed, is empty or was cut off."""

import json

import pytest
from support.audits import says
from support.endpoint import Answer, Status
from support.reviews import review, ruling, rulings

GATES = {
    "review": (["review"], review()),
    "check": (["check", "-c", "Every query is bound"], rulings(ruling("pass", "C1"))),
    "audit": (["audit", "The average is right", "-f", "app.py", "--kind", "claim"], says()),
}
FAULTS = {
    "none": Answer,
    "denied": lambda text: Status(401),
    "empty": lambda text: Answer(""),
    "empty object": lambda text: Answer("{}"),
    "out of tokens": lambda text: Answer(text, finish="length"),
    "filtered": lambda text: Answer(text, finish="content_filter"),
    "cut without a sign": lambda text: Answer(text[:-2]),
}


@pytest.mark.seats("a", "b")
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("gate", GATES)
def test_only_a_whole_second_answer_opens_a_gate(so, panel, gate, fault):
    arguments, approval = GATES[gate]

    def faulty(request):
        reply = approval(request) if callable(approval) else approval
        return FAULTS[fault](reply if isinstance(reply, str) else json.dumps(reply))

    panel.script |= {"a": approval, "b": faulty}
    assert so(*arguments).code == (0 if fault == "none" else 11)
