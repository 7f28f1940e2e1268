"""`--format lines`."""

import pytest
from support.endpoint import Status
from support.reviews import finding, other_finding, review

pytestmark = pytest.mark.usefixtures("panel")


def test_open_findings_take_a_line_each_with_paths_from_here(so, repo, endpoint):
    endpoint.script["*"] = review(finding(title="Bad\nx.py:1: \x1b[2Jquery"), other_finding())
    (repo.root / "sub").mkdir()
    done = so("review", "--format", "lines", cwd="sub")
    assert done.code == 10
    first, second = done.out.splitlines()
    assert first.startswith("../app.py:4: blocker: [F1] Bad x.py:1: ") and "\x1b" not in first
    assert second == "../app.py:8: major: [F2] Division by zero in average"
    done = so("recheck", "last", "--dismiss", "F1=intended", "--format", "lines")
    assert done.out == "app.py:8: major: [F2] Division by zero in average\n"


def test_an_empty_list_that_is_no_pass_says_so(so, endpoint):
    endpoint.script["*"] = Status(401)
    done = so("review", "--format", "lines")
    assert (done.code, done.out) == (11, "")
    assert "Could not judge" in done.err
