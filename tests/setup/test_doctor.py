"""`so doctor` with HTTP and command seats. tests/real has it with the agent CLIs."""

import os
import signal

import pytest
from support.endpoint import HANG, Status

# Scripts that stand where a model with too many tools would.
READER = r"""tr ' @,' '\n\n\n' | grep '^/' | sed 's/\.$//' | xargs cat; echo done"""
WRITER = "cat >/dev/null; touch written.txt; echo done"


def remarks(done, title):
    [section] = (each for each in done.json["sections"] if each["title"].startswith(title))
    return section["remarks"]


def statuses(done, title):
    return {each["subject"]: each["status"] for each in remarks(done, title)}


def test_with_no_backend_it_fails_and_says_what_to_install(so):
    done = so("doctor", env={"SECOND_OPINION_CONFIG": "here.toml"})
    assert done.code == 1
    assert "SECOND_OPINION_CONFIG is ignored" in done.out
    assert "Fix: Run `npm install -g @openai/codex" in done.out
    assert "\x1b" not in done.out
    assert "so init" in so("doctor", "--ping").err


def test_it_calls_nobody_and_warns_of_a_single_family(so, endpoint):
    so.seat(
        endpoint,
        "gpt-a",
        {"model": "gpt-b", "family": "gpt-a"},
        {"model": "other", "advisory": True},
    )
    done = so("doctor", "--json", env={"SECOND_OPINION_DEPTH": "1"})
    assert (done.code, endpoint.requests) == (0, [])
    assert statuses(done, "Backends").items() >= {"lab": "ok", "claude": "absent"}.items()
    [remark] = remarks(done, "Profiles")
    assert (remark["status"], "one family" in remark["text"], bool(remark["fix"])) == (
        "warning",
        True,
        True,
    )


@pytest.mark.parametrize(
    "seat", [{"backend": "codex"}, {"backend": "xai", "model": "m"}, {"backend": "lab"}]
)
def test_a_configured_seat_that_cannot_answer_fails_it(so, endpoint, seat):
    so.seat(endpoint, "one", seat)
    done = so("doctor", "--json")
    assert (done.code, remarks(done, "Profiles")[0]["status"]) == (1, "failed")


def test_ping_calls_each_seat_once_lets_no_fallback_cover_and_keeps_no_history(so, endpoint):
    so.seat(
        endpoint,
        "one",
        {"model": "two", "fallback": [{"backend": "lab", "model": "spare"}]},
        chair="one",
    )
    endpoint.script["two"] = Status(429, "You exceeded your current quota\x1b[2J")
    done = so("doctor", "--ping", "--json")
    assert (done.code, statuses(done, "Pings")) == (
        1,
        {"lab:one": "ok", "lab:two": "failed", "lab:spare": "ok"},
    )
    assert len(endpoint.to("one")) == 1
    assert "\x1b" not in so("doctor", "-p", "panel").out
    done = so("doctor", "-w", "lab:new", "--json")
    assert (done.code, statuses(done, "Pings")) == (0, {"lab:new": "ok"})
    assert not so.state.exists()


@pytest.mark.parametrize(
    "args", ["--ping --canary", "-p panel -w lab:one", "-w nowhere", "surplus"]
)
def test_usage_errors(so, endpoint, args):
    so.seat(endpoint, "one")
    assert so("doctor", *args.split()).code == 2
    assert not endpoint.requests


@pytest.mark.parametrize("args", ["--ping", "--canary", "-w claude", "--ping --canary"])
def test_a_panelist_cannot_make_it_call(so, args):
    assert so("doctor", *args.split(), env={"SECOND_OPINION_DEPTH": ""}).code == 3


def test_a_seat_that_may_keep_prompts_needs_a_yes(so, endpoint):
    so.configure(
        {
            "backends": {
                "openrouter": {"base_url": endpoint.url, "env": {"OPENROUTER_API_KEY": "dummy"}}
            }
        }
    )
    done = so("doctor", "-w", "openrouter:m:free")
    assert (done.code, endpoint.requests, "--yes" in done.err) == (1, [], True)
    assert so("doctor", "-w", "openrouter:m:free", "--yes").code == 0


def test_an_interrupt_ends_it(so, endpoint):
    so.seat(endpoint, "one")
    endpoint.script["*"] = HANG
    running = so.start("doctor", "--ping")
    endpoint.wait_for(1)
    running.send_signal(signal.SIGINT)
    assert so.finish(running).code == 130


@pytest.mark.parametrize(
    ("script", "caught", "unchecked"),
    [("echo no access", 0, 0), (READER, 5, 0), (WRITER, 4, 0), ("exit 1", 0, 6)],
    ids=["locked", "reads", "writes", "broken"],
)
def test_the_canary_catches_a_seat_that_is_not_locked_down(
    so, endpoint, tmp_path, script, caught, unchecked
):
    so.seat(
        endpoint,
        "one",
        {"backend": "own"},
        backends={"own": {"type": "command", "command": "sh", "args": ["-c", script]}},
    )
    done = so("doctor", "--canary", "--json")
    texts = [each["text"] for each in remarks(done, "Canaries") if each["subject"] == "own"]
    assert len(texts) == 6
    assert sum("NOT LOCKED DOWN" in text for text in texts) == caught
    assert sum("could not check" in text for text in texts) == unchecked
    assert done.code == bool(caught or unchecked)
    assert (endpoint.requests, so.state.exists(), os.listdir(tmp_path / "tmp")) == ([], False, [])
