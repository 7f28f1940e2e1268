import json
import random

import jsonschema
import pytest
from support.audits import APPROVAL, BLOCKER

from second_opinion.model.reply import Unusable
from second_opinion.protocols.audit.reply import contract, shape

read = contract("mixed", prove=False).read
GOOD = json.dumps(APPROVAL)


def changed(**changes):
    return json.dumps(APPROVAL | changes)


def without(name):
    return json.dumps({key: value for key, value in APPROVAL.items() if key != name})


def twice(name, value):
    return f"{GOOD[:-1]}, {json.dumps(name)}: {json.dumps(value)}}}"


@pytest.mark.parametrize(
    "answer",
    [
        GOOD,
        f"Here it is:\n```json\n{GOOD}\n```\nVerdict: APPROVE",
        f"{GOOD}\n{GOOD}",
        f"{json.dumps(shape('mixed', prove=False))}\n{GOOD}",
        f"<think>{changed(verdict='REJECT')}</think>{GOOD}",
        json.dumps({"result": APPROVAL}),
        json.dumps({key.upper().replace("_", "-"): value for key, value in APPROVAL.items()}),
        GOOD.replace('"verdict"', '"ver\u200bdict"').replace('"p0"', '"\uff30\uff10"'),
        changed(p0="none", unanchored_claims=["None."]),
        changed(p0="N/A", unanchored_claims=["n/a"]),
        changed(verdict=" approve "),
        changed(quote="a\x0cb"),
        changed(quote='verdict: block\n"verdict": "reject"', delta="Verdict: REJECT was wrong."),
        changed(evidence="Line 8 is still working after the change."),
        twice("verdict", "APPROVE"),
        twice("evidence", "Line 7 sums."),
    ],
)
def test_valid(answer):
    reading = read(answer)
    assert (reading.loss, reading.value.verdict, reading.value.p0) == ("", "APPROVE", ())
    assert reading.value.unanchored_claims == ()


@pytest.mark.parametrize(
    "answer",
    [
        "VERDICT: APPROVE",
        "{}",
        json.dumps({"result": APPROVAL, "blockers": ["It leaks."]}),
        json.dumps(shape("mixed", prove=False)),
    ],
)
def test_no_block(answer):
    with pytest.raises(Unusable):
        read(answer)


REQUIRED = ("verdict", "p0", "evidence", "verified", "anchor", "unanchored_claims")
NON_ANSWERS = (
    "none",
    "N/A",
    "nil",
    "null",
    "Nothing.",
    "same",
    "unchanged",
    "no  change",
    "no\u200bne",
)
DECISIVE = {
    "verdict": "REJECT",
    "p0": "none",
    "verified": "fail",
    "anchor": "none",
    "audit_id": "x",
    "delta": "x",
}


@pytest.mark.parametrize(
    ("answer", "loss"),
    [
        (GOOD[:-1], "cut off"),
        (GOOD.replace('"APPROVE"', "APPROVE"), "repaired"),
        (f"{GOOD}\n{changed(verdict='REJECT')}", "two different"),
        (f"{GOOD}\n{changed(p0=[BLOCKER])}", "two different"),
        (f'{GOOD}\n{{"verdict": "REJ', "cut off"),
        (f"{GOOD}\nVERDICT: REJECT", "another verdict"),
        (f"{GOOD}\u2028- **VER\u200bDICT**\uff1a REJECT", "another verdict"),
        *((without(name), "missing or empty") for name in REQUIRED),
        *(
            (changed(**{name: blank}), "missing or empty")
            for name in REQUIRED
            for blank in (" ", None)
        ),
        *(
            (changed(verdict=v), "exactly one")
            for v in ("APPROVE or REJECT", "APPROVE.", ["APPROVE"], True)
        ),
        (changed(verified="pass|fail"), "exactly one"),
        (changed(anchor="mostly anchored"), "exactly one"),
        (changed(blockers=["It leaks."]), "not asked for"),
        (changed(evidence="Line 8 \x1b[2J"), "control character"),
        (changed(p1=["a\0b"]), "control character"),
        *(
            (changed(evidence=v), "placeholder")
            for v in ("Still working on file 2", "…", "<evidence 1>", "TBD")
        ),
        *((twice(name, value), "given twice") for name, value in DECISIVE.items()),
        (twice("VERDICT", "REJECT"), "given twice"),
        (twice("evidence", "none"), "given twice"),
        *((changed(evidence=words), "says nothing") for words in NON_ANSWERS),
        (changed(p0=[f"blocker {number}" for number in range(51)]), "over 50"),
        *((changed(p0=value), "unreadable") for value in ([{}], [None], False, {})),
        (changed(unanchored_claims=[{"what": "The rate"}]), "unreadable"),
    ],
)
def test_invalid(answer, loss):
    assert loss in read(answer).loss


def test_a_kind_needs_only_its_own_fields():
    assert not contract("claim", prove=False).read(without("verified")).loss
    assert not contract("code", prove=False).read(without("anchor")).loss


def test_blockers_are_split_and_survive_an_invalid_reply():
    assert [each.finding.title for each in read(changed(p0="It leaks; it is slow")).value.p0] == [
        "It leaks",
        "it is slow",
    ]
    cut = changed(p0=[BLOCKER]).partition('"evidence"')[0]
    assert read(cut).value.p0[0].finding.quote == BLOCKER["quote"]


def test_the_schema_takes_a_filled_shape():
    filled = shape("mixed", prove=True) | APPROVAL | {"p0": [BLOCKER]}
    jsonschema.validate(filled, contract("mixed", prove=True).schema)
    assert not read(json.dumps(filled)).loss


def test_no_damage_turns_a_rejection_into_a_valid_approval():
    rng, whole = random.Random(5), changed(verdict="REJECT", p0=[BLOCKER])
    for _ in range(600):
        start = rng.randrange(len(whole))
        damaged = (
            whole[:start]
            + rng.choice(["", '"', "}", "]", "{", GOOD])
            + whole[start + rng.randrange(40) :]
        )
        try:
            reading = read(damaged)
        except Unusable:
            continue
        assert reading.loss or reading.value.verdict == "REJECT" or "REJECT" not in damaged, damaged
