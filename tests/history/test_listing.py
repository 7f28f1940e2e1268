"""`so runs`, and one finding of a run."""

import pytest
from support.endpoint import Status
from support.repo import Repo
from support.reviews import BUG, finding, other_finding, plant, review

pytestmark = pytest.mark.usefixtures("panel")


def test_each_run_shows_its_verdict_and_branch(so, repo, endpoint):
    endpoint.script["*"] = Status(401)
    so("review")
    repo.git("switch", "-c", "größe")
    repo.write({"more.py": "import os\n"})
    endpoint.script["*"] = review(finding(), reviewed=["app.py", "more.py"])
    so("review")
    assert [row.split()[3:5] for row in so("runs").out.splitlines()] == [
        ["block", "größe"],
        ["inconclusive", "main"],
    ]
    so("recheck", "last", "--dismiss", "F1=intended")
    [listed] = so("runs", "-n", "1", "--format", "json").json
    assert (listed["verdict"], listed["branch"], listed["rounds"]) == ("pass", "größe", 2)


def test_other_projects_are_listed_only_on_request(so, repo, tmp_path):
    other = Repo(tmp_path / "other")
    plant(other)
    so("review", cwd=other.root)
    assert so("runs", "--json").json == []
    assert "--all" in so("runs").err
    so("review")
    (repo.root / "sub").mkdir()
    assert [run["root"] for run in so("runs", "--json", cwd="sub").json] == [str(repo.root)]
    assert [row.split()[4] for row in so("runs", "--all").out.splitlines()] == ["repo", "other"]


def test_one_finding_is_printed_alone_even_after_a_question(so, endpoint):
    endpoint.script["*"] = review(finding(), other_finding())
    run = so("review", "--format", "json").json["run"]
    so("ask", "Why?")
    shown = so("runs", "show", "F1").out
    assert BUG in shown and "Bind the parameter." in shown and "Division" not in shown
    one = so("runs", "show", run, "f2", "--format", "json").json
    assert one["title"] == "Division by zero in average"
    assert all("family" not in position for position in one["positions"])
    assert so("runs", "show", "F2", "--format", "lines").out.startswith("app.py:8: major: [F2] ")
    missing = so("runs", "show", "F9")
    assert (missing.code, "It has: F1, F2." in missing.err) == (1, True)
    assert so("runs", "show", "F1", "--open").code == 2
