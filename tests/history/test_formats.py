"""What a release has stored opens in every later one. Never regenerate a released format's folder: add a new one."""

import json
import shutil
from pathlib import Path

import pytest
from support.any_protocol import answer
from support.endpoint import Answer

import second_opinion
from second_opinion.formats import FORMATS, render

STORED = sorted(Path(__file__).parent.glob("format-*"))


@pytest.fixture(params=STORED, ids=lambda folder: folder.name)
def stored(request, so):
    shutil.copytree(request.param / "state", so.state)
    so.configure((request.param / "config.toml").read_text())
    return request.param


def contains(now, then):
    """Later releases may add fields."""
    if isinstance(then, dict):
        return all(key in now and contains(now[key], value) for key, value in then.items())
    return (
        len(now) == len(then) and all(map(contains, now, then))
        if isinstance(then, list)
        else now == then
    )


def test_runs_open_whole(so, stored):
    shown = json.loads((stored / "shown.json").read_text())
    assert {run.id for run in second_opinion.list_runs()} == shown.keys()
    for run, record in shown.items():
        assert contains(so("runs", "show", run, "--json", "--reveal").json, record)
        empty = {name for name in FORMATS if not render(second_opinion.show_run(run).rounds, name)}
        assert empty <= {"lines"}  # which holds open findings only


def test_config_and_ledger_open(so, stored):
    assert "panel (default)" in so("profiles").out
    assert {each.seat for each in second_opinion.stats()} == {"lab:a", "lab:b"}


def test_runs_can_be_continued(so, stored, endpoint, tmp_path):
    """Each was made on `plan.md`, in a folder that is moved here."""
    for path in so.state.glob("runs/**/*.json"):
        path.write_text(path.read_text().replace('"/project', f'"{tmp_path}'))
    (tmp_path / "plan.md").write_text("Copy the rows before dropping the table.\n")
    so.seat(endpoint, "a", "b", history_days=36500)
    endpoint.script["*"] = lambda request: answer(request.text)
    runs = {run.mode: run.id for run in second_opinion.list_runs()}
    assert second_opinion.recheck(runs["review"], config=so.config).findings[0].status == "fixed"
    assert second_opinion.check(continue_run=runs["check"], config=so.config).verdict == "pass"
    assert second_opinion.followup(runs["general"], "And?", config=so.config).exit_code == 0


def test_a_followup_on_the_oldest_runs_leaves_out_what_the_review_did(so, panel, repo):
    """They have no `scope.json`."""
    repo.write({"private.py": "rows = 'customers'\n"})
    run = second_opinion.review(exclude=["private.py"]).run
    (so.state / "runs" / run / "round-1/scope.json").unlink()
    reads = [("read_file", {"path": name}) for name in ("private.py", "util.py")]
    panel.script["a"] = [Answer("", tools=reads), "Nothing more."]
    second_opinion.followup(run, "What else is there?")
    read = json.dumps(panel.to("a")[-1].body)
    assert "def clamp" in read and "customers" not in read
