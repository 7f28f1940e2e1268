"""An answer to a prompt that the server cut never counts."""

import json

import pytest
from support import reviews
from support.endpoint import Raw

WINDOW = 4096
FILLER = "".join(f"def step_number_{n}(argument):\n    return argument\n" for n in range(1500))


def completion(request, *findings, **fields):
    text = json.dumps(reviews.review_all(*findings)(request))
    reply = {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]} | fields
    return Raw(lambda handler: handler.send(200, json.dumps(reply)))


def cutting(request):
    """A server that keeps the end of a long prompt, and says so only in its count."""
    kept = request.text[-4 * WINDOW :]
    findings = [reviews.finding()] if reviews.BUG in kept else []
    return completion(request, *findings, usage={"prompt_tokens": len(kept) // 4})


def test_a_bug_in_the_part_that_was_cut_does_not_pass(so, repo, panel):
    repo.write({"app.py": reviews.APP + FILLER})
    panel.script = {"*": cutting}
    assert so("review", "--format", "json").json["verdict"] == "block"


@pytest.mark.parametrize(
    "usage",
    [
        {},
        {"prompt_tokens": 1},
        {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 30_000}},
    ],
)
def test_no_count_a_placeholder_or_a_cached_prompt_is_no_cut(so, repo, panel, usage):
    repo.write({"app.py": FILLER})
    panel.script = {"*": lambda request: completion(request, usage=usage)}
    assert (so("review").code, len(panel.requests)) == (0, 2)


def test_ollamas_compatible_api_is_refused_at_any_address(so, panel):
    panel.script = {"*": lambda request: completion(request, system_fingerprint="fp_ollama")}
    done = so("review")
    assert done.code == 11 and 'type = "ollama"' in done.out + done.err
