import random

import pytest

from second_opinion.backends.failures import classify, stopped, tail


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("API Error: 429 {}", "quota"),
        ('{"error":{"code":429}}', "quota"),
        ("You've hit your usage limit.", "quota"),
        ("Rate limit reached: token limit per minute", "quota"),
        ("unexpected status 529", "quota"),
        ("Your credit balance is too low", "quota"),
        ("Token limit exceeded", "context"),
        ("Prompt is too long", "context"),
        ("request (302 tokens) exceeds the available context size", "context"),
        ("Not logged in · Please run /login", "auth"),
        ("HTTP 401.", "auth"),
        ("API key not valid", "auth"),
        ("The model `m` does not exist", "model"),
        ("410 Gone", "model"),
        ("ERROR: 429 Too Many Requests\r\nSee the log for more.\r\n\r\n", "quota"),
        ("2027-01-02T10:00:00Z ERROR client: 401\nbye", "auth"),
        ("error: 429\nerror: 401\nbye", "auth"),
        ("user: why do I get a 429?\nmodel: that is a rate limit\nsegmentation fault", "other"),
        ("the handler returns error 429\nkilled", "other"),
        ("error 4290", "other"),
        ("crashed at app.py:429", "other"),
        ("crashed at cli.js:401:12", "other"),
        ('File "a.py", line 404, in main', "other"),
        ("request 7f-429-ab failed after 1.503 s", "other"),
        ("Disk quota exceeded", "other"),
        ("unterminated quotation", "other"),
        ("", "other"),
    ],
)
def test_classify(text, kind):
    assert classify(text) == kind


def test_a_transcript_above_the_error_never_changes_its_kind():
    rng = random.Random(1)
    words = [
        "429",
        "quota",
        "401",
        "login",
        "context window",
        "404",
        "error",
        "failed",
        "é",
        "{",
        ":",
    ]
    for _ in range(300):
        transcript = "".join(
            f"user said {' '.join(rng.choices(words, k=5))}\n" for _ in range(rng.randrange(6))
        )
        assert classify(f"{transcript}exit") == "other"
        assert classify(f"Error: prompt too long\n{transcript}exit") == "context"


def test_tail():
    assert tail(b"why\r\n", b"answer") == "why"
    assert tail(b" \n", b"answer") == "answer"
    assert tail("\n".join(map(str, range(100))).encode(), b"").split() == [
        str(n) for n in range(85, 100)
    ]
    assert tail("語".encode() * 5000, b"") == "語" * 1365


def test_stopped():
    errors = [stopped(reason) for reason in ("timeout", "cancelled", "overflow")]
    assert [(error.kind, error.retry_after) for error in errors] == [
        (k, None) for k in ("timeout", "cancelled", "other")
    ]
    assert "16 MB" in str(errors[2])
