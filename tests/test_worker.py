"""Until it prints the run's ID, `--detach` behaves as the same command does without it."""

import os
import signal
import subprocess

import pytest
from support.so import SO
from support.terminal import CTRL_C

QUESTION = "Go ahead?"


@pytest.fixture
def wary(so, endpoint):
    """A panel that needs a yes, since its provider may keep prompts."""
    seats = [{"backend": "openrouter", "model": f"{lab}/m:free"} for lab in ("qwen", "google")]
    backend = {"base_url": endpoint.url}
    so.configure({"backends": {"openrouter": backend}, "profiles": {"panel": {"panelists": seats}}})
    endpoint.script["*"] = "Because."
    return {"OPENROUTER_API_KEY": "dummy"}


def test_consent_is_asked_on_the_callers_terminal(so, terminal, wary):
    shown = terminal("ask", "Why?", "--detach", env=wary).answer(QUESTION, "y\n").finish()
    assert shown.code == 0, shown.text
    assert "Because." in so("runs", "wait", shown.lines[-1]).out


@pytest.mark.parametrize(("keys", "code"), [("n\n", 1), (CTRL_C, 130)])
def test_a_no_or_ctrl_c_at_the_prompt_sends_nothing(terminal, wary, endpoint, keys, code):
    shown = terminal("ask", "Why?", "--detach", env=wary).answer(QUESTION, keys).finish()
    assert (shown.code, endpoint.requests) == (code, [])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_caller_that_is_ended_before_the_id_leaves_no_run(so, panel, number):
    with so.start("ask", "Why?", "-", "--detach", stdin=subprocess.PIPE) as asking:
        asking.stdin.write(b"x" * 300_000)  # more than a pipe holds, so it is being read
        asking.stdin.flush()
        asking.send_signal(number)
        assert b"interrupted before anything was sent" in asking.stderr.read()
        assert (asking.stdout.read(), panel.requests) == (b"", [])


def test_stdin_that_was_not_asked_for_is_left_for_the_next_command(so, panel):
    reader, writer = os.pipe()
    os.write(writer, b"the next line\n")
    os.close(writer)
    with open(reader, "rb") as rest:
        run = so.finish(so.start("ask", "Why?", "--detach", stdin=rest)).out.strip()
        assert rest.read() == b"the next line\n"
    assert so("runs", "wait", run).code == 0


def test_closed_streams_do_not_stop_it(so, panel):
    subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *SO, "review", "--detach"], check=True)
    assert so("runs", "wait", "last").code == 0
