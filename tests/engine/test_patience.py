"""Waiting for providers that are limited, busy or failing."""

import itertools
import threading
import time

import pytest
from support import reviews
from support.endpoint import HANG, Answer, Status
from support.processes import shell

import second_opinion
from second_opinion.engine import pace

FALLING_BACK = {"model": "a", "fallback": [{"backend": "lab", "model": "spare"}]}


def limited(milliseconds):
    return Status(429, "Rate limit reached", {"Retry-After-Ms": milliseconds})


def many_parts(so, repo, endpoint, count, **settings):
    """Seat `a` and `b` before a change that takes `count` parts each."""
    repo.commit({"README.md": "A shop.\n"})
    repo.write({f"part{n}.py": f"total_{n} = {n}\n" * 500 for n in range(count)})
    so.seat(endpoint, *({"model": name, "context_tokens": 10_000} for name in "ab"), **settings)
    endpoint.script = {"*": reviews.review_all()}


def test_a_stated_delay_is_waited_out_and_shown(so, endpoint):
    so.seat(endpoint, FALLING_BACK)
    times = []

    def step(_):
        times.append(time.monotonic())
        return "ok" if times[1:] else limited(700)

    endpoint.script["a"] = step
    done = so("ask", "Q")
    assert done.code == 0 and times[1] - times[0] >= 0.7 and not endpoint.to("spare")
    assert "retrying (in 1s: the provider is limited or busy)" in done.err


def test_the_live_view_shows_the_wait(so, endpoint, terminal):
    so.seat(endpoint, "a")
    endpoint.script["a"] = [limited(1500), "ok"]
    assert "in 2s: the provider is limited or busy" in terminal("ask", "Q").finish().raw


def test_a_delay_past_the_deadline_is_left_to_a_fallback(so, endpoint):
    so.seat(endpoint, FALLING_BACK)
    endpoint.script["a"] = limited(3_600_000)
    assert so("ask", "Q").code == 0
    assert [request.model for request in endpoint.requests] == ["a", "spare"]


def test_a_provider_that_stays_busy_gives_way_to_a_fallback(so, endpoint, monkeypatch):
    monkeypatch.setattr(pace, "FALLBACK_SECONDS", 0.25)
    so.seat(endpoint, FALLING_BACK)
    endpoint.script["a"] = limited(100)
    assert second_opinion.ask("Q").exit_code == 0
    assert len(endpoint.to("a")) > 1 and len(endpoint.to("spare")) == 1


def test_a_steady_fault_is_given_up_once_for_all_parts(so, repo, endpoint, monkeypatch):
    monkeypatch.setattr(pace, "FAULT_SECONDS", 0.3)
    many_parts(so, repo, endpoint, 6, parallel=1)
    endpoint.script["b"] = Status(500)
    assert second_opinion.review().verdict == "inconclusive"
    assert len(endpoint.to("b")) == len(endpoint.to("a")) + 1


def test_an_interrupt_ends_a_wait(so, endpoint):
    so.seat(endpoint, "a")
    endpoint.script["a"] = limited(600_000)
    cancel = second_opinion.Cancel()

    def interrupt(event):
        if event.state == "retrying":
            threading.Timer(0.05, cancel.fire).start()

    result = second_opinion.ask("Q", cancel=cancel, progress=interrupt)
    assert (result.exit_code, result.opinions[0].error_kind) == (130, "cancelled")


def test_an_outage_loses_no_part(so, repo, endpoint):
    many_parts(so, repo, endpoint, 20)
    count = itertools.count()
    endpoint.script["a"] = lambda asked: (
        Status(503) if next(count) < 6 else reviews.review_all()(asked)
    )
    assert so("review").code == 0 and len(endpoint.to("a")) == len(endpoint.to("b")) + 6


def test_a_wait_between_tool_turns_keeps_the_turns(so, panel):
    reads = Answer("", tools=[("read_file", {"path": "util.py"})])
    panel.script["a"] = [reads, limited(50), reviews.review()]
    assert so("review").code == 0
    assert panel.to("a")[-1].body["messages"][-1]["role"] == "tool"


def test_a_seat_that_timed_out_gets_no_more_parts(so, repo, endpoint):
    many_parts(so, repo, endpoint, 6, parallel=2)
    endpoint.script["b"] = HANG
    assert so("review", "--timeout", "2s").code == 11
    assert len(endpoint.to("b")) == 2


@pytest.mark.parametrize(
    ("said", "code"),
    [("Error: 429 rate limit, try again in 50ms", 0), ("You have hit your usage limit.", 1)],
)
def test_a_program_s_limits_are_read_like_an_endpoint_s(so, endpoint, tmp_path, said, code):
    mark = tmp_path / "tried"
    once = shell(f"test -e {mark} && echo ok && exit; touch {mark}; echo '{said}' >&2; exit 1")
    so.seat(endpoint, {"backend": "once"}, backends={"once": once})
    assert so("ask", "Q").code == code
