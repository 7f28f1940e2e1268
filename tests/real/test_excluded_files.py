"""A seat's own tools cannot reach a file that the user has excluded."""

import json

import pytest
from real.providers import Say
from support.reviews import plant, review

pytestmark = pytest.mark.real


@pytest.mark.parametrize("cli", ["claude", "codex"], indirect=True)
def test_a_search_finds_other_files_but_not_the_excluded_one(so, cli, provider, repo):
    repo.commit({"customers.csv": "SECRET-row\n", "notes.md": "SECRET-but-shared\n"})
    plant(repo)
    so.configure({"backends": {cli.name: cli.table}})
    provider.play(Say(tools=cli.search(".")), json.dumps(review()))
    assert so("review", "--exclude", "customers.csv", "-w", f"{cli.name}:{cli.model}").code == 0
    assert "SECRET-but-shared" in provider.sent()
    assert "SECRET-row" not in provider.sent()
