"""`so review` with no flag, through the real claude and codex, on a branch with a stray file."""

import json

import pytest
from real.clis import CLIS, KEY
from support.reviews import APP, BASE, BUG, SAFE, finding, review

pytestmark = pytest.mark.real

FILES = ("app.py", "todo.txt")


def reviewer(request):
    """Names the files that it is sent, and reports the bug only if it is shown it."""
    sent = json.dumps(request.body)
    found = [finding()] if json.dumps(BUG)[1:-1] in sent else []
    return json.dumps(review(*found, reviewed=[name for name in FILES if name in sent]))


@pytest.fixture
def seats(so, provider, home, monkeypatch):
    clis = [CLIS[name](provider.origin, home) for name in ("claude", "codex")]
    for cli in clis:
        cli.prepare()
        monkeypatch.setenv(cli.key_variable, KEY)
    panelists = [{"backend": cli.name, "model": cli.model} for cli in clis]
    backends = {cli.name: cli.table for cli in clis}
    so.configure({"backends": backends, "profiles": {"panel": {"panelists": panelists}}})
    provider.play(reviewer)
    return clis


@pytest.mark.parametrize(
    ("line", "code", "verdict"), [(BUG, 10, "BLOCK"), (SAFE, 0, "PASS")], ids=["bug", "no bug"]
)
def test_the_branchs_commits_decide_the_verdict(so, seats, provider, repo, line, code, verdict):
    repo.commit({"app.py": BASE})
    repo.git("switch", "-c", "feature")
    repo.commit({"app.py": APP.replace(BUG, line)})
    repo.write({"todo.txt": "Buy milk.\n"})
    done = so("review")
    assert done.code == code and verdict in done.out, done
    assert (finding()["title"] in done.out) == (line == BUG)
    for cli in seats:
        bodies = [each.body for each in provider.requests if each.body.get("model") == cli.model]
        sent = json.dumps(bodies)
        assert "def find_user" in sent and "Buy milk." in sent, cli.name
