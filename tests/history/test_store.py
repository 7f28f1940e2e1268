import os
import stat
from datetime import UTC, datetime, timedelta

import pytest
from support.endpoint import Status

import second_opinion


def aged(so, days):
    """A real run, moved back in time."""
    run = so.state / "runs" / second_opinion.ask("old").run
    then = datetime.now(UTC) - timedelta(days=days)
    return run.rename(run.with_name(f"{then:%Y%m%d-%H%M%S}{run.name[15:]}"))


def test_records_are_private_and_an_open_folder_is_tightened(so, endpoint):
    so.seat(endpoint, "a")
    (so.state / "runs").mkdir(mode=0o755, parents=True)
    so("ask", "Q")
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in so.state.rglob("*")}
    assert modes == {(True, 0o700), (False, 0o600)}


def test_record_holds_the_prompts_and_stays_blind(so, endpoint):
    so.seat(endpoint, "alpha", "beta", chair="gamma")
    run = so("ask", "--format", "json", "Why?").json["run"]
    shown = so("runs", "show", run[-6:], "--json")
    assert list(shown.json) == [
        "id",
        "time",
        "dir",
        "prompt",
        "panelist_system",
        "chair_system",
        "result",
    ]
    assert (shown.json["id"], shown.json["prompt"], shown.json["dir"]) == (run, "Why?", os.getcwd())
    assert datetime.fromisoformat(shown.json["time"]).tzinfo and "alpha" not in shown.out
    assert "Why?" in so("runs", "show", run, "--prompt").out
    assert "- Chair: `lab:gamma`" in so("runs", "show", run, "--reveal").out


def test_listing_is_newest_first_within_a_second_too(so, endpoint):
    so.seat(endpoint, "a")
    for index in range(6):
        second_opinion.ask(f"question {index}\n" + "é" * 80, seats=["lab:a"])
    rows = so("runs", "-n", "5", "surplus").out.splitlines()
    assert [row.split("question ")[1][0] for row in rows] == list("54321")
    assert rows[0].endswith("  (ad hoc)  general  1/1 ok  question 5 " + "é" * 24 + "…")
    assert len(so("runs", "-n", "0").out.splitlines()) == 6


def test_pruning_takes_old_runs_and_nothing_else(so, endpoint, tmp_path):
    so.seat(endpoint, "a", history_days=100)
    old, recent, continued = aged(so, 8), aged(so, 6), aged(so, 9)
    second_opinion.followup(continued.name, "Still there?")
    foreign = [
        so.state / "runs" / name
        for name in ("notes.txt", "20010101-000000-abcd", "20010101-000000-beef")
    ]
    foreign[0].write_text("mine")
    foreign[1].mkdir()
    foreign[2].symlink_to(recent)
    so.seat(endpoint, "a", history=False)
    assert "run" not in so("ask", "--format", "json", "Q").json
    assert not old.exists() and all(path.exists() for path in (recent, continued, *foreign))
    assert len(so("runs").out.splitlines()) == 2


def test_history_off_writes_nothing(so, endpoint):
    so.seat(endpoint, "a", "b", history=False)
    endpoint.script["a"] = Status(401)
    done = so("ask", "Q")
    assert "the run was not recorded" in done.out and done.err == ""
    assert not so.state.exists()


def test_an_unwritable_history_does_not_lose_the_answer(so, endpoint):
    so.seat(endpoint, "a")
    so.state.parent.mkdir(parents=True)
    so.state.write_text("in the way")
    done = so("ask", "Q")
    assert done.code == 0 and "A scripted answer." in done.out
    assert "could not be recorded" in done.out and "run `" not in done.out


@pytest.mark.parametrize(
    ("reference", "words"),
    [("2", "ambiguous"), ("", "no run is named"), ("zzz", "may still be running")],
)
def test_a_bad_reference_is_explained(so, endpoint, reference, words):
    so.seat(endpoint, "a")
    second_opinion.ask("one"), second_opinion.ask("two")
    done = so("runs", "show", reference)
    assert done.code == 1 and words in done.err


@pytest.mark.parametrize(
    "name", ["run.json", "round-1/result.json", "round-1/end.json", "round-1/call-1.json"]
)
def test_a_damaged_run_is_reported_and_the_others_still_open(so, endpoint, name):
    so.seat(endpoint, "a")
    whole, broken = second_opinion.ask("one").run, second_opinion.ask("two").run
    (so.state / "runs" / broken / name).write_bytes(b'{"\xff')
    done = so("runs", "show", broken)
    assert done.code == 1 and "is damaged" in done.err
    assert so("runs", "show", whole).code == 0 and len(so("runs").out.splitlines()) == 2


def test_a_run_from_a_newer_format_asks_for_an_upgrade(so, endpoint):
    so.seat(endpoint, "a")
    (so.state / "runs" / second_opinion.ask("Q").run / "run.json").write_text('{"format": 99}')
    assert "Upgrade" in so("runs", "show", "last").err
