"""Patterns apply to file names that are not UTF-8."""

import pytest


@pytest.mark.parametrize(
    "patterns", [["*.txt"], ["caf\udce9"], ["*.txt", "!keep.txt"]], ids=["glob", "name", "negated"]
)
def test_a_name_that_is_not_utf8_can_be_excluded(so, branch, repo, patterns):
    repo.write({"caf\udce9/menu.txt": "Private recipe\n"})
    assert so("review", *(f"--exclude={pattern}" for pattern in patterns)).code == 10
    assert not any("Private recipe" in request.text for request in branch.requests)
    so("review", "--fresh")
    assert any("Private recipe" in request.text for request in branch.requests)
