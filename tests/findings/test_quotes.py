import random

import pytest

from second_opinion.findings.quotes import QuoteIndex
from second_opinion.model.finding import NotFound, Place
from second_opinion.model.target import Hunk, TargetFile

TEXT = """\
def price(total, discount):
    max = 10
    net = total + discount
    return (net
            + shipping * 2)
codes = {403: "not allowed"}
404: "missing page",
- item one
i++
返回总数和折扣
pass"""
HUNK = Hunk(
    2, 2, ("     max = 10", "-    check(total)", "-    net = total", "+    net = total + discount")
)
APP = TargetFile(path="src/app.py", status="modified", text=TEXT, hunks=(HUNK,))
MOVED = TargetFile(
    path="new/name.py", old_path="old/was.py", status="renamed", text="moved = True\nshared()\n"
)
GONE = TargetFile(
    path="gone.py",
    status="deleted",
    hunks=(Hunk(1, 0, ("-import os", "-drop_all()", "-shared()")),),
)
OTHERS = {
    "lib/util.py": "\n\ndef helper(): ...\n",
    "one/same.py": "first = 1\n",
    "two/same.py": "second = 2\n",
}


def index(*files):
    return QuoteIndex(files or (APP, MOVED, GONE), OTHERS.get, lambda: list(OTHERS))


def document(text):
    return index(TargetFile(path="a", status="document", text=text))


def where(place):
    assert isinstance(place, Place), place
    return place.file, place.side, place.line, place.end_line


@pytest.mark.parametrize(
    ("quote", "side", "line", "end_line"),
    [
        ("net = total + discount", "new", 3, 3),
        ("total+discount", "new", 3, 3),
        ("\tnet  =  total\u00a0+ discount\r\n", "new", 3, 3),
        ("`total + discount`", "new", 3, 3),
        ("def price(total, ...", "new", 1, 1),
        ("…\n+3|    net = total + discount\n…", "new", 3, 3),
        ("```python\nnet = total + discount\n```", "new", 3, 3),
        ("+    net = total + discount", "new", 3, 3),
        ("+3|    net = total + discount", "new", 3, 3),
        ("+3|total + discount", "new", 3, 3),
        ("3: net = total + discount", "new", 3, 3),
        ("     3\t    net = total + discount", "new", 3, 3),
        ("     3→    net = total + discount", "new", 3, 3),
        ("3 | + net = total + discount", "new", 3, 3),
        (" 2|    max = 10\r\n+3|    net = total + discount", "new", 2, 3),
        ("return (net + shipping * 2)", "new", 4, 5),
        (" 4|return (net\n 5|+ shipping * 2)", "new", 4, 5),
        ("check(total)", "old", 3, 3),
        ("-3|    check(total)", "old", 3, 3),
        ("-    net = total", "old", 4, 4),
        ("max = 10\ncheck(total)", "old", 2, 3),
        ("-    net = total\n+    net = total + discount", "new", 3, 3),
        (
            "--- a/src/app.py\n+++ b/src/app.py\n@@ -2,3 +2,2 @@\n" + "\n".join(HUNK.lines),
            "new",
            2,
            3,
        ),
        ('404: "missing page"', "new", 7, 7),
        ("- item one", "new", 8, 8),
        ("+8|- item one", "new", 8, 8),
        ("i++", "new", 9, 9),
        ("总数和折扣", "new", 10, 10),
        ("pass", "new", 11, 11),
    ],
)
def test_quotes_that_are_found(quote, side, line, end_line):
    assert where(index().locate("src/app.py", 0, quote)) == ("src/app.py", side, line, end_line)


@pytest.mark.parametrize(
    "quote",
    [
        "total - discount",
        "x = 1",
        "max = 1",
        "Total + discount",
        "to tal + discount",
        "- shipping * 2",
        "- discount\nreturn (net",
        '405: "not allowed"',
        "max = 10\nreturn (net",
        "net = total + discount  # wrong",
        *["", " ", ",", "0", "2)", "=", "+3|", "``", "net", "\0", "@@"],
    ],
)
def test_quotes_that_are_not(quote):
    result = index().locate("src/app.py", 3, quote)
    assert isinstance(result, NotFound)
    assert result.file == "src/app.py"


def test_punctuation_is_no_quote_however_long():
    assert document("=" * 300).locate("a", 1, "=" * 300) == NotFound("the quote is trivial", "a")


def test_the_place_shows_the_source_not_the_quote():
    assert (
        index().locate("src/app.py", 9, "+3|net=total+discount").quote
        == "    net = total + discount"
    )


@pytest.mark.parametrize(
    ("stated", "line"), [(0, 1), (1, 1), (3, 1), (5, 6), (8, 6), (10, 11), (10**9, 11)]
)
def test_a_repeated_quote_is_placed_nearest(stated, line):
    assert document("save(x)\n\n\n\n\n" * 3).locate("a", stated, "save(x)").line == line


@pytest.mark.parametrize(
    ("name", "path"),
    [
        *[
            (name, "src/app.py")
            for name in ("a/src/app.py", "b/src/app.py", "./src/app.py", "src\\app.py", "app.py")
        ],
        *[
            (name, "src/app.py")
            for name in ("src/app.py:12", "src/app.py:1-2", "src/app.py#L3", "`src/app.py`")
        ],
        ("/tmp/so-1/src/app.py", "src/app.py"),
        ("C:\\Temp\\so\\lib\\util.py", "lib/util.py"),
        ("old/was.py", "new/name.py"),
        ("a/gone.py", "gone.py"),
        ("util.py", "lib/util.py"),
        *[
            (name, None)
            for name in ("same.py", "pp.py", "made/up/app.py", "", ".", "/", "src", "../x", "a\0b")
        ],
    ],
)
def test_names(name, path):
    assert index().resolve(name) == path


def test_the_snapshot_is_listed_only_as_a_last_resort_and_never_left():
    asked = []
    quotes = QuoteIndex(
        [APP], lambda path: asked.append(path) or OTHERS.get(path), lambda: pytest.fail("listed")
    )
    for name in ("b/src/app.py", "app.py", "lib/util.py", "/abs/lib/util.py", "../../lib/util.py"):
        assert quotes.resolve(name)
    assert not [path for path in asked if path.startswith("/") or ".." in path]


def test_renames_deletions_and_unchanged_files():
    assert where(index().locate("old/was.py", 5, "moved = True")) == ("new/name.py", "new", 1, 1)
    assert where(index().locate("gone.py", 0, "drop_all()")) == ("gone.py", "old", 2, 2)
    assert where(index().locate("lib/util.py", 1, "def helper")) == ("lib/util.py", "new", 3, 3)
    assert where(index().locate("same.py", 1, "second = 2")) == ("two/same.py", "new", 1, 1)


@pytest.mark.parametrize("name", ["", "ghost.py", "lib/util.py", "gone.py"])
def test_a_wrong_name_is_repaired_by_a_quote_in_one_target_file(name):
    assert where(index().locate(name, 1, "total + discount")) == ("src/app.py", "new", 3, 3)


@pytest.mark.parametrize("quote", ["made_up(code)", "shared()", ","])
def test_a_file_that_does_not_exist_is_not_named(quote):
    result = index().locate("ghost.py", 1, quote)
    assert (result.file, result.reason.startswith("the file does not exist")) == ("", True)


def test_a_patch_has_only_its_hunks():
    hunks = (Hunk(10, 10, (" first()", "+second()")), Hunk(50, 51, (" third()", "+fourth()")))
    quotes = index(TargetFile(path="p.py", status="modified", hunks=hunks))
    assert quotes.locate("p.py", 0, "fourth()").line == 52
    assert isinstance(quotes.locate("p.py", 0, "second()\nthird()"), NotFound)
    assert (
        quotes.locate("p.py", 0, "+second()\n@@ -50 +51,2 @@\n third()").quote
        == "second()\nthird()"
    )


def test_only_a_line_feed_ends_a_line():
    quotes = document("\ufeffone = 1\r\ntwo\f\u2028\x85\r= 2\r\nlast = 3")
    assert [quotes.locate("a", 0, quote).line for quote in ("+one = 1", "two = 2", "last = 3")] == [
        1,
        2,
        3,
    ]


def test_a_huge_line_gives_an_excerpt_that_can_be_found_again():
    quotes = document("\n" + ";".join(f"name{n} = call({n})" for n in range(45_000)))
    for n in (0, 777, 30_000, 44_999):
        place = quotes.locate("a", 1, f"name{n}=call({n})")
        assert (place.line, f"name{n} = call({n})" in place.quote, len(place.quote) < 1_000) == (
            2,
            True,
            True,
        )
        assert quotes.locate("a", 2, place.quote).line == 2


@pytest.mark.parametrize("seed", range(4))
def test_copied_lines_are_found_and_altered_ones_are_not(seed):
    rng = random.Random(seed)
    starts, names = ["", "", "- ", "+ ", "12: ", "| "], ["total", "größe", "итог", "合计"]
    lines = [
        f"{rng.choice(starts)}{rng.choice(names)} = f({n} * {rng.choice(names)})"
        for n in range(3_000)
    ]
    quotes = document("\n".join(lines))
    for _ in range(150):
        first, count = rng.randrange(len(lines) - 60), rng.choice([1, 1, 2, 60])
        prefix = rng.choice(["", "+", "+{}|", " {}|", "{}:", "  {}\t", "{}→"])
        space = rng.choice(["", " ", "\t "])
        quote = "\n".join(
            prefix.format(n + 1) + lines[n].replace(" ", space) for n in range(first, first + count)
        )
        place = quotes.locate("a", rng.randrange(4_000), quote)
        assert (place.line, place.quote) == (first + 1, "\n".join(lines[first : first + count]))
        assert isinstance(quotes.locate("a", first + 1, quote.replace("*", "/", 1)), NotFound)


@pytest.mark.parametrize("files", [1, 40])
def test_a_large_change_made_of_few_words(files):
    filler, odd = (
        "total = add(total, rate) + total\n" * (20_000 // files),
        "rate = add(rate, total) + rate + total",
    )
    texts = [filler] * (files - 1) + [filler + odd]
    quotes = index(
        *(TargetFile(path=f"f{n}", status="document", text=text) for n, text in enumerate(texts))
    )
    assert where(quotes.locate("f0", 1, odd))[::2] == (f"f{files - 1}", 20_000 // files + 1)
    assert isinstance(quotes.locate("f0", 1, "total = add(rate, rate) + total"), NotFound)


def test_a_copied_hunk_may_start_with_an_unchanged_list_item():
    assert where(
        document("- name: lint\n- name: test\n").locate("a", 0, " - name: lint\n+- name: test")
    )[2:] == (1, 2)
