"""What a model wrote reaches GitHub as text."""

import random
import re

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from support.reviews import finding, plant, review

import second_opinion
from second_opinion.github import summary as pull
from second_opinion.github.literal import passage, words

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# What GitHub makes active in the text that is left after Markdown.
LINKED = re.compile(r"[@#$]|://|www\.|:\w+:|GH-\d|[0-9a-f]{7}", re.IGNORECASE)
PIECES = [
    *[
        "@team",
        "#12",
        "GH-12",
        "a/b#1",
        "https://x.invalid",
        "www.x.invalid",
        ":tada:",
        "1a2b3c4d",
        "[a](b)",
        "![a](b)",
        "[^1]",
        "<b>",
        "<!--",
        "-->",
        "&#64;",
    ],
    *[
        "`",
        "``",
        "```",
        "```suggestion",
        "~~~",
        "*",
        "**",
        "_",
        "~~",
        "\\",
        "|",
        "$",
        ">",
        "#",
        "-",
        "+",
        "=",
        ":",
        "---",
        "===",
        "1.",
        "2)",
        "(",
        ")",
        '"',
        "'",
        ".",
        "!",
        "word",
        "漢字",
        "\u202e",
        "\x1b",
        "\t",
    ],
    *[" ", " ", " ", "\n", "\n\n", "\r", "    "],
]


def test_no_text_pings_links_or_formats():
    chance = random.Random(1)
    for _ in range(3000):
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 12)))
        blocks = MARKDOWN.parse(
            f"Title: {words(text)} and {words(text)}\n\n{passage(text, 30)}\n\nEnd."
        )
        assert blocks[-2].content == "End.", text
        for block in blocks:
            assert block.type in ("paragraph_open", "inline", "paragraph_close", "fence"), text
            assert not block.info, text
            for token in block.children or ():
                assert token.type == "code_inline" or (
                    token.type == "text" and not LINKED.search(token.content)
                ), text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (
            "It isn't safe (yet): see `a + b`, find_user.",
            "It isn't safe (yet): see `a + b`, `find_user`.",
        ),
        ("Ask @team, or (https://x.invalid/a).", "Ask `@team`, or (`https://x.invalid/a`)."),
        ("Use:\n```suggestion\nx = 1\n```\n- then", "Use:\n\n```\nx = 1\n```\n\n\\- then"),
        ("Call `f(a, b)`'s **twin**, not ``a ` b``.", "Call `f(a, b)`'s twin, not `` a ` b ``."),
        ("Use: ```go\nfor _, a := range b {}\n```", "Use:\n\n```go\nfor _, a := range b {}\n```"),
        ("1. Do:\n\n    ~~~rust\n    vec![1]\n    ~~~", "1\\. Do:\n\n```rust\nvec![1]\n```"),
        ("So:\n\n    a = b[i][j] * 2", "So:\n\n```\na = b[i][j] * 2\n```"),
        ("````mermaid\n```\n@a\n```\n````", "````\n```\n@a\n```\n````"),
    ],
)
def test_ordinary_prose_stays_readable(text, shown):
    assert passage(text, 100) == shown


def test_a_fix_that_is_one_fence_is_posted_as_code(panel):
    fix = "```go\nfor _, a := range accounts {\n\ttotal += a.Balance\n}\n```"
    panel.script["*"] = review(finding(fix=fix))
    result = second_opinion.review()
    assert f"Fix:\n\n{fix}" in pull.comments(result)[0].body
    assert f"Fix:\n\n{fix}" in pull.summary(result)


def test_a_huge_review_fits_in_a_post_and_says_what_is_missing(so, endpoint, repo):
    so.seat(endpoint, "one", "two")
    plant(repo)
    endpoint.script["*"] = review(
        finding(title="@a " * 9000, detail="@a " * 90_000, fix="`" * 90_000)
    )
    result = second_opinion.review()
    result = replace(
        result, findings=tuple(replace(result.findings[0], id=f"F{n}") for n in range(200))
    )
    comments, summary = pull.comments(result), pull.summary(result)
    assert len({each.id for each in comments}) == 200
    assert max(map(len, [summary, *(each.body for each in comments)])) < 65_000
    assert summary.startswith("## Second Opinion: blocked")
    assert summary.endswith("all 200 open findings._")
