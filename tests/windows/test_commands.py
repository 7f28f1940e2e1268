"""Each main command, through the real `so`."""

import json
import os
import subprocess
import threading

import pytest
from support import reviews
from support.endpoint import HANG
from support.processes import until
from support.so import SO
from windows.screen import on_screen

WORDS = "Grüße ✓ Привет"


@pytest.fixture
def panel(so, endpoint):
    so.seat(endpoint, "one", "two")
    return endpoint


def test_the_demo_reaches_its_verdict(so):
    done = so("demo")
    assert done.code == 0, done.err
    assert (
        "block" in done.out.lower()
        and "inconclusive" not in done.out.lower()
        and "tampered" not in done.out
    )


def test_ask_keeps_other_scripts_and_is_in_the_history(so, panel):
    panel.script["*"] = WORDS
    asked = so("ask", f"Why {WORDS}?", "--format", "json", "-", stdin="Piped ✓\r\n\x1aand more")
    assert [opinion["output"] for opinion in asked.json["opinions"]] == [WORDS, WORDS]
    assert all(text in panel.requests[0].text for text in (f"Why {WORDS}?", "Piped ✓", "and more"))
    assert asked.json["run"] in so("runs").out
    assert so("runs", "show", "last", "--format", "json").json == asked.json


def test_a_console_shows_other_scripts(panel):
    panel.script["*"] = WORDS
    assert WORDS in on_screen([*SO, "ask", "Why?"])


def test_a_reader_that_has_gone_does_not_change_the_exit_code(so, panel):
    with so.start("ask", "Why?", "--quiet") as asking:
        asking.stdout.close()
        assert (asking.stderr.read(), asking.wait()) == (b"", 0)


def test_a_review_with_file_access_blocks_and_its_recheck_passes(so, repo, readers, tmp_path):
    reviews.plant(repo)
    first = so("review", "--format", "json")
    assert (first.code, first.json["verdict"]) == (10, "block"), first.out
    assert readers.seen()["files"].keys() == {"app.py", "util.py"}
    repo.write({"app.py": reviews.APP.replace(reviews.BUG, reviews.SAFE)})
    second = so("recheck", first.json["run"], "--format", "json")
    assert (second.code, second.json["verdict"]) == (0, "pass"), second.out
    assert not os.listdir(tmp_path / "tmp")


def test_run_uses_a_shell_and_shows_seats_the_output(so, repo, panel):
    reviews.plant(repo)
    panel.script["*"] = reviews.review()
    done = so(
        "review", "--run", 'git log "--format=subject: %s" && git rev-parse --is-inside-work-tree'
    )
    assert done.code == 0, done.err
    assert "subject: change\ntrue" in panel.requests[0].text


def test_a_detached_run_outlives_its_command(so, repo, panel):
    reviews.plant(repo)
    released = threading.Event()
    panel.script["*"] = lambda _: released.wait(100) and reviews.review(reviews.finding())
    started = so("review", "--detach")
    released.set()
    assert started.code == 0, started.err
    done = so("runs", "wait", started.out.strip(), "--format", "json")
    assert (done.code, done.json["verdict"]) == (10, "block")


def test_another_command_sees_a_run_and_cancels_it(so, panel):
    panel.script["*"] = HANG
    asking = so.start("ask", "Why?", "--format", "json")
    panel.wait_for(2)
    assert so("runs", "show", "last", "--format", "json").json["status"] == "running"
    assert so("runs", "cancel", "last").code == 0
    assert so.finish(asking).json["cancelled"]


def test_a_killed_run_is_not_left_running(so, panel):
    panel.script["*"] = HANG
    asking = so.start("ask", "Why?")
    panel.wait_for(2)
    asking.kill()
    so.finish(asking)
    until(lambda: so("runs", "show", "last", "--format", "json").json["status"] == "failed")


def start_server():
    server = subprocess.Popen(
        [*SO, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "0"},
    }
    send(server, "initialize", hello, id=0)
    assert "result" in json.loads(server.stdout.readline())
    send(server, "notifications/initialized", {})
    return server


def send(server, method, params, **more):
    server.stdin.write(
        json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode() + b"\n"
    )
    server.stdin.flush()


def test_mcp_reviews_a_change(repo, panel):
    reviews.plant(repo)
    panel.script["*"] = reviews.review(reviews.finding(title=WORDS))
    with start_server() as server:
        send(server, "tools/call", {"name": "review", "arguments": {}}, id=1)
        result = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 1)[
            "result"
        ]
    assert result["structuredContent"]["verdict"] == "block"
    assert WORDS in result["content"][0]["text"]


def test_a_run_outlives_an_mcp_server_that_is_killed(so, panel):
    released = threading.Event()
    panel.script["*"] = lambda _: released.wait(100) and "Because."
    with start_server() as server:
        send(server, "tools/call", {"name": "ask", "arguments": {"question": "Why?"}}, id=1)
        panel.wait_for(2)
        server.kill()
    released.set()
    done = so("runs", "wait", "last", "--format", "json")
    assert [opinion["output"] for opinion in done.json["opinions"]] == ["Because."] * 2
