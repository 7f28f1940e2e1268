"""Prompts that turn out too long, and blocks that are certain before every seat has answered."""

import re
import threading

import pytest
from support import reviews
from support.endpoint import HANG, Status

LINES = 4000


def window(size, message, step):
    return lambda request: Status(400, message) if len(request.text) > size else step(request)


def long_file(repo):
    repo.write({"long.py": "".join(f"total_{n} = {n}\n" for n in range(LINES))})


@pytest.mark.parametrize(
    "message", ["maximum context length is 10000 tokens", "The prompt is too long"]
)
def test_a_prompt_that_is_too_long_is_split_and_the_size_remembered(so, repo, panel, message):
    long_file(repo)
    panel.script = {"*": reviews.review_all(), "a": window(30_000, message, reviews.review_all())}
    assert so("review").code == 0
    taken = "".join(each.text for each in panel.to("a") if len(each.text) <= 30_000)
    assert len(re.findall(r"\|total_\d+ = ", taken)) == LINES
    panel.requests.clear()
    assert so("review", "--fresh").code == 0
    assert max(len(each.text) for each in panel.to("a")) <= 30_000
    assert so("uninstall", "--yes").code == 0 and not (so.state / "windows.json").exists()


@pytest.mark.parametrize("lapse", [Status(401), reviews.review(reviewed=())])
def test_one_piece_of_a_split_file_does_not_stand_for_the_rest(so, repo, panel, lapse):
    def careless(request):
        return lapse if "total_2000 =" in request.text else reviews.review_all()(request)

    long_file(repo)
    panel.script = {"*": reviews.review_all(), "a": window(30_000, "prompt is too long", careless)}
    assert so("review").code == 11


def test_an_error_that_no_size_cures_is_not_remembered(so, repo, panel):
    long_file(repo)
    panel.script = {"*": reviews.review_all(), "a": Status(400, "The prompt is too long")}
    assert so("review").code == 11 and not (so.state / "windows.json").exists()


@pytest.mark.seats("a", "b", "slow")
def test_the_git_hook_stops_waiting_at_a_certain_block(so, repo, panel):
    repo.git("add", "--all")
    panel.script = {"*": reviews.review(reviews.finding()), "slow": HANG}
    done = so("hook", "git")
    assert done.code == 10 and "blocked (two families agree on app.py:4" in done.err


@pytest.mark.seats("a", "b", "slow")
def test_a_review_says_so_at_once_and_still_hears_every_seat(so, panel):
    release = threading.Event()
    late = reviews.review(reviews.other_finding(severity="minor"))
    panel.script = {"*": reviews.review(reviews.finding()), "slow": lambda _: release.wait(60) and late}
    process = so.start("review", "--format", "json")
    assert any(b"blocked" in line for line in process.stderr)
    release.set()
    assert len(so.finish(process).json["findings"]) == 2


@pytest.mark.seats("a", "b", "slow")
def test_a_pass_waits_for_a_working_seat(so, repo, panel):
    repo.git("add", "--all")
    panel.script = {"*": reviews.rule_all("confirm")}
    panel.script["slow"] = [
        Status(429, "Rate limit", {"Retry-After-Ms": 500}),
        reviews.review(reviews.finding()),
    ]
    assert so("hook", "git").code == 10
