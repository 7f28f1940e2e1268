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
    ],
)
def test_ordinary_prose_stays_readable(text, shown):
    assert passage(text, 100) == shown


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
    assert len({each.fingerprint for each in comments}) == 200
    assert max(map(len, [summary, *(each.body for each in comments)])) < 65_000
    assert summary.startswith("## Second Opinion: blocked")
    assert summary.endswith("all 200 open findings._")
