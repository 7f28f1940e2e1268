"""What a review's report says first, and how long it is."""

import pytest
from rich.cells import cell_len
from support import reviews, shop
from support.endpoint import Status

pytestmark = pytest.mark.seats("zeta-one", "zeta-two")


@pytest.fixture
def eleven(so, repo, endpoint):
    so.seat(endpoint, "zeta-one", "zeta-two", "zeta-three")
    shop.plant(repo, endpoint)
    return endpoint


def headings(markdown):
    return [line[3:] for line in markdown.splitlines() if line.startswith("## ")]


def test_three_blocking_and_eight_minor_findings_fit_in_80_lines(eleven, so, terminal):
    piped = so("review").out
    shown = terminal("runs", "show").finish()
    assert len(shown.lines) <= 80 and max(map(cell_len, shown.lines)) <= 80
    assert len(piped.splitlines()) <= 80
    for report in (piped, shown.text):
        words = " ".join(report.split())
        assert all(each["detail"][-30:].strip() in words for each in shop.BLOCKING[:2])
        assert all(each["title"][:30] in words for each in shop.MINOR)
        assert "No caller is affected" not in words
        assert "return max(subtotal - discount, 0)" in words and "so fix" in words
        assert f"{shop.ORDERS}:9" in words  # the code that the first one rests on


def test_v_and_files_lose_nothing(eleven, so, terminal, tmp_path):
    so("review", "-o", tmp_path / "report.md")
    whole = (tmp_path / "report.md").read_text()
    assert all(each["detail"] in whole and each["fix"] in whole for each in shop.MINOR)
    assert so("runs", "show", "-v").out == so("runs", "wait", "-v").out == whole
    assert "Use csv.writer." in terminal("runs", "show", "-v").finish().text


def test_a_run_that_is_not_recorded_is_printed_whole(eleven, so):
    so.seat(eleven, "zeta-one", "zeta-two", history=False)
    report = so("review").out
    assert all(each["detail"] in report for each in shop.MINOR)


def test_a_later_round_puts_what_is_new_before_what_is_known_or_closed(eleven, so, repo):
    first = so("review", "--format", "json").json["findings"]
    shop.mend(repo, eleven, first, but={"F1", "F11"})
    new = reviews.finding(
        file=shop.REFUNDS, line=7, quote="mended_F3()", severity="minor", title="Undefined helper"
    )
    eleven.script["*"]["findings"] = [new]
    report = so("recheck").out
    assert headings(report) == [
        "Blocking",
        "New, not blocking",
        "Still open, not blocking",
        "Closed",
    ]
    assert len(report.split("## Closed\n\n")[1].split("\n\n")[0].splitlines()) == 9


def test_a_blocker_on_which_seats_differed_comes_before_minor_findings(panel, so):
    lesser = reviews.other_finding(severity="minor")
    panel.script["zeta-one"] = reviews.review(reviews.finding(), lesser)
    panel.script["zeta-two"] = [
        reviews.review(reviews.finding(severity="minor"), lesser),
        reviews.rule_all("confirm"),
    ]
    report = so("review").out
    assert headings(report) == ["Blocking", "Not blocking"]
    assert report.index("SQL injection") < report.index("Division by zero")
    assert "panelists differ" in report and "confirmed by" in report


def test_a_finding_that_is_older_than_the_change_says_so(panel, so):
    old = {"file": "util.py", "line": 2, "quote": "return max(value, 0)"}
    panel.script["zeta-one"] = reviews.review(reviews.finding(**old))
    panel.script["zeta-two"] = [reviews.review(), reviews.rule_all("older", **old)]
    done = so("review")
    assert (done.code, headings(done.out)) == (0, ["Older than this change"])


def test_when_every_seat_fails_the_report_says_which_login_and_not_whose_label(panel, so, terminal):
    panel.script = {"zeta-one": Status(401), "zeta-two": Status(404, "no such model")}
    shown = terminal("review", "-q").finish()
    assert shown.lines[1].startswith("No panelist answered: Panelist ")
    banner = shown.text.rpartition("INCONCLUSIVE")[2]
    assert "✗ lab:zeta-one: " in banner and "✗ lab:zeta-two: " in banner
    assert shown.text.count("lab:zeta-one") == 1
    assert not [line for line in shown.lines if "zeta" in line and "Panelist" in line]
    assert "- lab:zeta-one: " in so("runs", "show").out


def test_one_failed_seat_is_the_cause_and_stays_blind(panel, so, terminal):
    panel.script["zeta-two"] = Status(401, "zeta-two is locked")
    shown = terminal("review", "-q").finish()
    banner = " ".join(shown.text.rpartition("INCONCLUSIVE")[2].split())
    assert "failed (auth), so app.py was not reviewed" in banner
    assert "Sign in" in banner and "--reveal" in banner
    assert "zeta" not in shown.raw
    assert "zeta-two is locked" in so("runs", "show", "--reveal").out


def test_a_fix_that_is_one_fence_stays_code(panel, so, terminal):
    code = "for _, a := range <-accounts { use(&a, *b, c[i][j]) }"
    panel.script["*"] = reviews.review(reviews.finding(fix=f"```go\n{code}\n```"))
    assert f"> Fix:\n> ```go\n> {code}\n> ```" in so("review").out
    assert code in terminal("runs", "show").finish().text


def test_after_a_fix_moves_the_code_the_bar_marks_the_quote(panel, so, repo, terminal):
    panel.script["*"] = reviews.review(reviews.finding())
    so("review")
    repo.write({"app.py": "import os\n" + reviews.APP.replace(reviews.BUG, reviews.SAFE)})
    panel.script["*"] = reviews.rule_all("fixed", line=5, quote=reviews.SAFE)
    shown = terminal("recheck", "-v", columns=110).finish()
    assert [reviews.BUG in line for line in shown.lines if "┃" in line] == [True]


def test_the_next_step_is_plain_so_review_only_where_that_continues_the_run(panel, so):
    panel.script["*"] = reviews.review(reviews.finding(replacement=f"    {reviews.SAFE}"))
    assert "then run `so review`. `so fix` applies" in so("review").out
    named = so("review", "-f", "app.py").out
    assert "then run `so recheck " in named and "`so fix --run " in named
