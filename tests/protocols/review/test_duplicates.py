"""One defect is one finding, and two are two."""

import pytest
from support.reviews import asked_ids, finding, other_finding, review, rule_all, ruling, rulings

from second_opinion import review as run

pytestmark = pytest.mark.seats("a", "b", "c", chair="chair")

UNITS = 'UNITS = {"m": 60, "h": 360}'
LEAK = "char *name;\n" + "step();\n" * 80 + "name = strdup(text);\n"


def on(quote, title, **changes):
    return finding(quote=quote, title=title, detail="", severity="major") | changes


@pytest.mark.parametrize(
    ("code", "first", "second"),
    [
        ("data = open(path).read()", "Missing file raises a raw OSError", "Close the file handle"),
        ("user = decode(token)", "JWT signature is not verified", "JWT expiry is not verified"),
    ],
)
def test_shared_words_fake_no_agreement(panel, repo, endpoint, code, first, second):
    repo.write({"app.py": f"{code}\n"})
    panel.script |= {
        "a": review(on(code, first)),
        "b": review(on(code, second)),
        "chair": rule_all("confirm", quote=code),
    }
    assert [each.families for each in run().findings] == [1, 1]
    assert asked_ids(endpoint.to("chair")[0]) == ["F1", "F2"]


@pytest.mark.parametrize("stance", ["confirm", "unsure", "dispute", "duplicate"])
@pytest.mark.parametrize("mutual", [False, True])
def test_the_verifier_merges_other_words_for_one_defect(panel, repo, stance, mutual):
    repo.write({"app.py": f"{UNITS}\n"})
    titles = ["An hour is 360 seconds instead of 3600", "Typo in unit table: 'h' maps to 360"]
    panel.script |= {
        "a": review(on(UNITS, titles[0])),
        "b": review(on(UNITS, titles[1])),
        "chair": rulings(
            ruling("confirm", quote=UNITS, same_as="F2" if mutual else ""),
            ruling(stance, "F2", quote=UNITS, same_as="f1"),
        ),
    }
    (merged,) = run().findings
    assert (merged.id, merged.blocking, merged.families) == ("F1", True, 2)
    assert sorted(each.title for each in merged.positions) == titles


@pytest.mark.parametrize("severity", ["major", "minor"])
def test_one_defect_cited_at_two_places_keeps_both(panel, repo, endpoint, severity):
    repo.write({"app.py": LEAK})
    title = "The string is never freed"
    panel.script |= {
        "a": review(on("char *name;", title, severity=severity)),
        "b": review(on("name = strdup(text);", title, severity=severity)),
        "chair": rulings(ruling("confirm", "F2", same_as="F1")),
    }
    (merged,) = run().findings
    assert {merged.line, merged.support[0].line} == {1, 82} and merged.severity == severity
    assert endpoint.to("chair")[0].text.count(title) == 2


def test_a_blocker_that_is_the_same_as_a_lesser_finding_still_blocks(panel, endpoint):
    panel.script |= {
        "a": review(finding()),
        "b": review(other_finding(severity="minor")),
        "chair": rulings(ruling("dispute", same_as="F2")),
    }
    result = run()
    assert (result.verdict, [each.severity for each in result.findings]) == ("block", ["blocker"])
    assert "F2 app.py:8: Division by zero" in endpoint.to("chair")[0].text


@pytest.mark.parametrize(("severity", "left"), [(None, []), ("minor", ["minor"])])
def test_two_duplicates_can_both_be_disputed(panel, severity, left):
    panel.script |= {
        "a": review(finding()),
        "b": review(other_finding()),
        "chair": rulings(
            ruling("dispute", same_as="F2", severity=severity),
            ruling("dispute", "F2", same_as="F1", severity=severity),
        ),
    }
    result = run()
    assert result.verdict == "pass"
    assert [each.severity for each in result.findings if each.status == "open"] == left


def test_a_finding_is_not_rejected_along_with_its_duplicate(panel):
    panel.script |= {
        "a": review(finding()),
        "b": review(other_finding()),
        "chair": rulings(ruling("dispute"), ruling("confirm", "F2", same_as="F1")),
    }
    assert [each.status for each in run().findings] == ["rejected", "open"]


@pytest.mark.parametrize(
    "changes", [{"same_as": "F1", "reason": ""}, {"same_as": "F9"}, {"same_as": "F2"}]
)
def test_a_merge_needs_a_reason_and_another_finding(panel, changes):
    panel.script |= {
        "a": review(finding()),
        "b": review(other_finding()),
        "chair": rulings(ruling("confirm"), ruling("confirm", "F2", **changes)),
    }
    assert [each.blocking for each in run().findings] == [True, True]


def test_a_finding_that_is_only_listed_cannot_be_rejected(panel):
    panel.script |= {
        "a": review(finding(), other_finding()),
        "b": review(finding()),
        "chair": rulings(ruling("dispute"), ruling("confirm", "F2")),
    }
    assert [each.status for each in run().findings] == ["open", "open"]
