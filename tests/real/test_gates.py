"""`so check`, `so audit` and `so debate` through each real CLI, with file reads and structured output."""

import json
import re

import pytest
from real.providers import Say
from support.audits import APPROVAL, REJECT
from support.reviews import plant, ruling

pytestmark = pytest.mark.real

HELPER = "LIMIT = compute_limit(30)"


@pytest.fixture
def seats(so, cli, repo, endpoint):
    """The CLI, and an endpoint of another family."""
    repo.commit({"helper.py": f"{HELPER}\n", "notes.md": "AUTHOR-NOTES\n"})
    plant(repo)
    so.seat(
        endpoint, {"backend": cli.name, "model": cli.model}, "other", backends={cli.name: cli.table}
    )


def structured(request, value):
    """Claude Code takes a structured answer as a call of its own tool."""
    has_tool = any(tool.get("name") == "StructuredOutput" for tool in request.body.get("tools", ()))
    return Say(tools=[("StructuredOutput", value)]) if has_tool else json.dumps(value)


def reads(cli, *names):
    """Gemini starts in an empty folder, and is told where the project is."""

    def reply(request):
        told = re.findall(r"The project's files are in (\S+)\. ", json.dumps(request.body))
        return Say(tools=[cli.read(f"{told[-1]}/{name}" if told else name) for name in names])

    return reply


def auditor(**changes):
    def reply(request):
        bound = {"audit_id": re.findall(r"[0-9a-f]{12}_r\d", json.dumps(request.body))[-1]}
        return structured(
            request, APPROVAL | {"lit_conflicts": "", "p1": [], "recommend": ""} | bound | changes
        )

    return reply


def test_a_check_rests_on_a_file_that_the_seat_read(so, cli, provider, endpoint, seats):
    said = ruling("pass", "C1", file="helper.py", line=1, quote=HELPER) | {"severity": None}
    answer = {"rulings": [said], "findings": []}
    endpoint.script = {"*": answer}
    provider.play(reads(cli, "helper.py"), lambda request: structured(request, answer))
    done = so("check", "-c", "The limit is 30")
    assert (done.code, done.out.splitlines()[-1]) == (0, "VERDICT: PASS")
    assert HELPER not in provider.sent(0) and HELPER in provider.sent(1)


def test_an_audit_reads_sources_but_not_the_authors_work(so, cli, provider, endpoint, seats):
    endpoint.script = {"*": auditor(delta="Line 8 is as stated.")}
    looks = reads(cli, "helper.py", "notes.md")
    provider.play(
        looks, auditor(**REJECT), auditor(delta="Line 8 shows that F1 cannot be reached.")
    )
    own = (
        "--generated",
        "notes.md",
        "--context",
        "AUTHOR-CONTEXT",
        "--expect",
        "a mean",
        "--run",
        "true",
    )
    done = so("audit", "It is sound", "-f", "app.py", *own, "--format", "json")
    assert (done.code, done.json["budget"]["calls"], done.json["blockers"][0]["status"]) == (
        0,
        6,
        "not_restated",
    )
    assert HELPER in provider.sent(1) and "AUTHOR-" not in provider.sent(1)
    assert "AUTHOR-CONTEXT" in provider.sent(2) and "AUTHOR-NOTES" not in provider.sent()


def test_a_debater_keeps_what_it_read(so, cli, provider, endpoint, seats):
    turn = 'It holds.\n{"points": ["The limit is 30."], "accept": ["P1"], "withdraw": []}'
    endpoint.script = {"*": turn}
    provider.play(reads(cli, "helper.py"), turn)
    done = so("debate", "Is the limit right?", "--repo", "--format", "json")
    assert (done.code, len(done.json["transcript"]), len(done.json["agreements"])) == (0, 4, 1)
    assert HELPER in provider.sent(2)
