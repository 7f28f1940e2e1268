import random

import pytest

from second_opinion.backends.failures import classify, failure, stopped, tail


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


@pytest.mark.parametrize(
    ("status", "said", "wait"),
    [
        (429, "Rate limit reached on tokens per min. Try again in 1m30.5s.", 90.5),
        (429, "Try again in 250ms", 0.25),
        (429, "Over your tier's limit. Retry after 60 seconds, or ask for a quota increase.", 60),
        (429, "Too many tokens, please wait before trying again.", 2),
        (429, "Quota exceeded for requests_per_minute", 2),
        (None, "429 Too Many Requests; retry in 2 minutes", 120),
        (200, "Too many requests (throttlingException)", 0.5),
        (529, "", 0.5),
        (429, "Rate limit reached on tokens per day. Try again in 5s.", None),
        (429, "You exceeded your current quota. Check your billing details.", None),
        (429, "Quota exceeded, limit: 0. Retry in 5s.", None),
        (403, "quota exceeded", None),
        (400, "Your credit balance is too low", None),
        (None, "5-hour limit reached", None),
    ],
)
def test_a_passing_limit_is_told_from_a_used_up_quota(status, said, wait):
    error = failure(said, status)
    assert (error.kind, error.retry_after) == ("quota", wait)


@pytest.mark.parametrize(
    ("status", "said", "limit"),
    [
        (400, "The maximum context length is 128000 tokens. You asked for 200000 tokens.", 128000),
        (400, "prompt is too long: 250000 tokens > 200000 maximum", 200000),
        (
            400,
            "input length and `max_tokens` exceed context limit: 150000 + 64000 > 200000",
            200000,
        ),
        (None, "Prompt is too long: the request is ~1200000 tokens (limit 1000000)", 1000000),
        (
            400,
            "The input (1200000) exceeds the maximum number of tokens allowed (1048576).",
            1048576,
        ),
        (400, "request (9000 tokens) exceeds the available context size (8192 tokens)", 8192),
        (
            400,
            "This model's maximum prompt length is 131,072 but the request has 200,000 tokens",
            131072,
        ),
        (
            429,
            "Request too large for m on tokens per min (TPM): Limit 30000, Requested 50000.",
            30000,
        ),
        (413, "Too large", 0),
    ],
)
def test_a_context_error_carries_the_stated_limit(status, said, limit):
    error = failure(said, status)
    assert (error.kind, error.context_limit, error.retry_after) == ("context", limit, None)


def test_any_wording_gives_a_usable_delay_and_limit():
    rng = random.Random(2)
    words = [
        "retry in",
        "wait",
        "1",
        "9" * 400,
        "1.5",
        "s",
        "ms",
        "ſ",
        "mins",
        ",",
        "context size",
        "429",
        ">",
        "٣",
    ]
    for _ in range(2000):
        error = failure(
            rng.choice(["", " "]).join(rng.choices(words, k=8)), rng.choice([None, 200, 413, 429])
        )
        assert 0 <= (error.retry_after or 0) < 10**15 and error.context_limit >= 0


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
