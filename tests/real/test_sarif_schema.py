"""SARIF against the OASIS schema, as Microsoft's jest-sarif package ships it."""

import json
import os
from pathlib import Path

import jsonschema
import pytest
from support.endpoint import Status
from support.reviews import APP, BASE, BUG, SAFE, finding, other_finding, plant, review, rule_all

pytestmark = pytest.mark.real


@pytest.fixture
def valid(so, endpoint, repo):
    schema = json.loads(Path(os.environ["SO_TEST_SARIF_SCHEMA"]).read_text())
    assert "2.1.0" in schema["title"]
    so.seat(endpoint, "one", "two")
    plant(repo)

    def run(*args):
        log = so(*args, "--format", "sarif").json
        jsonschema.validate(log, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(log | {"runs": [log["runs"][0] | {"unknown": 1}]}, schema)
        return [result["ruleId"] for result in log["runs"][0]["results"]]

    return run


def test_a_review_and_its_later_rounds(valid, endpoint, repo):
    repo.write({"util.py": None, "logo.png": b"\x89PNG\0"})
    deleted = finding(
        file="util.py", quote="return max(value, 0)", title="clamp is still used", detail="", line=2
    )
    endpoint.script["*"] = review(
        finding(replacement=f"    {SAFE}"),
        other_finding(severity="note"),
        deleted,
        finding(file="no.py", quote="a = b"),
    )
    assert valid("review") == ["finding"] * 3
    repo.write({"app.py": APP.replace(BUG, SAFE), "util.py": BASE})
    endpoint.script["*"] = rule_all("fixed", quote=SAFE)
    valid("recheck", "last")
    valid("followup", "last", "Why?")
    valid("runs", "show", "last")


@pytest.mark.parametrize("command", [["review", "--fresh"], ["ask", "Is it sound?"]])
def test_a_pass_and_a_failure(valid, endpoint, command):
    endpoint.script["*"] = review()
    assert valid(*command) == []
    endpoint.script["*"] = Status(401)
    assert valid(*command) == ["not-judged"]
