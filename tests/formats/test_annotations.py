"""`--format sarif` and `--format github`."""

import re

import pytest
from support.audits import REJECT, says
from support.endpoint import Status
from support.reviews import (
    APP,
    BUG,
    OTHER,
    SAFE,
    finding,
    other_finding,
    review,
    rule_all,
    ruling,
    rulings,
)

pytestmark = pytest.mark.usefixtures("panel")


@pytest.fixture
def sarif(so, endpoint):
    def run(*findings):
        endpoint.script["*"] = review(*findings)
        return so("review", "--fresh", "--format", "sarif").json["runs"][0]

    return run


def prints(run):
    return {
        place(each)[1]: each["partialFingerprints"]["secondOpinion/v1"] for each in run["results"]
    }


def place(result):
    where = result["locations"][0]["physicalLocation"]
    return where["artifactLocation"]["uri"], where["region"]["startLine"]


def commands(log):
    """The lines that a runner would act on."""
    return re.sub(r"::stop-commands::(\w+)\n.*?\n::\1::\n", "", log, flags=re.DOTALL).splitlines()


def test_sarif_gives_places_levels_and_plain_text(sarif, repo):
    repo.write({"my café#1.py": "price = eval(text)\n", "util.py": "def clamp(value):\n"})
    odd = finding(
        file="my café#1.py",
        quote="price = eval(text)",
        title="See [this](https://x.invalid) {0}",
        detail="",
    )
    removed = other_finding(file="util.py", quote="return max(value, 0)", severity="minor")
    run = sarif(odd, removed, finding(file="gone.py", quote="never = there", title="Invented"))
    assert [(*place(each), each["level"]) for each in run["results"]] == [
        ("my%20caf%C3%A9%231.py", 1, "error"),
        ("util.py", 1, "warning"),
    ]
    assert run["results"][0]["message"]["text"].startswith("See [this] (https://x.invalid) {{0}}")
    assert "The change removes: return max(value, 0)" in run["results"][1]["message"]["text"]
    assert run["properties"]["dropped"][0]["title"] == "Invented"


def test_fingerprints_survive_rewording_moved_lines_and_a_wider_quote(sarif, repo):
    before = prints(sarif(finding(), other_finding()))
    repo.write({"app.py": f"import os\n{APP}".replace("    ", "\t").replace("\n", "\r\n")})
    reworded = finding(
        title="Unescaped name",
        category="bug",
        severity="minor",
        quote=f"def find_user(db, name):\n{BUG}",
    )
    after = prints(sarif(other_finding(), reworded))
    assert (after[4], after[9]) == (before[4], before[8])
    assert before[4] != before[8]


def test_identical_lines_keep_their_own_fingerprints(sarif, repo):
    repo.write({"app.py": APP + "\n" * 30 + f"def mean(prices):\n    {OTHER}\n"})
    second = other_finding(line=40, title="mean crashes on nothing", detail="It has no guard.")
    both = prints(sarif(other_finding(), second))
    assert both[8] != both[40]
    assert prints(sarif(second)) == {40: both[40]}


def test_a_fixed_finding_leaves_the_results_and_a_followup_hides_no_block(
    so, sarif, endpoint, repo
):
    sarif(finding())
    so("followup", "last", "Why?")
    assert (
        so("runs", "show", "last", "--format", "sarif").json["runs"][0]["results"][0]["level"]
        == "error"
    )
    repo.write({"app.py": APP.replace(BUG, SAFE)})
    endpoint.script["*"] = rule_all("fixed", quote=SAFE)
    [run] = so("recheck", "last", "--format", "sarif").json["runs"]
    assert (run["results"], run["properties"]["closed"][0]["status"]) == ([], "fixed")
    assert run["invocations"][0]["executionSuccessful"]


CHECK, AUDIT = (
    ["check", "-c", "Queries are bound"],
    ["audit", "It is safe", "-f", "app.py", "--kind", "claim"],
)


@pytest.mark.parametrize(
    ("command", "reply"), [(CHECK, rulings(ruling("fail", "C1"))), (AUDIT, says(**REJECT))]
)
def test_a_gate_marks_what_blocks_it(so, endpoint, command, reply):
    endpoint.script["*"] = reply
    done = so(*command, "--format", "sarif")
    [result] = done.json["runs"][0]["results"]
    assert (done.code, result["level"], place(result)) == (10, "error", ("app.py", 4))


@pytest.mark.parametrize(
    ("command", "code"),
    [(["review"], 11), (CHECK, 11), (AUDIT, 11), (["ask", "Sound?"], 1), (["debate", "Sound?"], 1)],
)
def test_could_not_judge_is_an_error_in_every_format(so, endpoint, tmp_path, command, code):
    endpoint.script["*"] = Status(401)
    summary = tmp_path / "summary"
    done = so(*command, "--format", "github", env={"GITHUB_STEP_SUMMARY": str(summary)})
    assert done.code == code
    assert done.out.startswith("::error title=Second Opinion::Could not judge.")
    assert "auth" in summary.read_text()
    [run] = so("runs", "show", "last", "--format", "sarif").json["runs"]
    assert [(each["ruleId"], each["level"]) for each in run["results"]] == [("not-judged", "error")]
    assert not run["invocations"][0]["executionSuccessful"]


def test_no_text_becomes_a_workflow_command(so, endpoint, repo):
    repo.write({"a,b::c.py": "price = eval(text)\n"})
    text = "100%0A\n::add-mask::x\r::endgroup::\n##[error]x"
    endpoint.script["*"] = review(
        finding(file="a,b::c.py", quote="price = eval(text)", title="a,b::c", detail=text)
    )
    verdict, annotation, *rest = commands(so("review", "--format", "github").out)
    assert verdict.startswith("::error title=Second Opinion::Blocked.")
    assert annotation.startswith(
        "::error file=a%2Cb%3A%3Ac.py,line=1,endLine=1,title=F1 (blocker)%3A a%2Cb%3A%3Ac::"
    )
    assert "::100%250A%0A::add-mask::x%0A" in annotation
    assert rest == ["::group::Full report", "::endgroup::"]


def test_the_summary_is_appended_within_githubs_limit(so, endpoint, tmp_path):
    summary = tmp_path / "summary"
    summary.write_text("Earlier.")
    env = {"GITHUB_STEP_SUMMARY": str(summary)}
    endpoint.script["*"] = review()
    assert so("review", "--format", "github", env=env).out.startswith(
        "::notice title=Second Opinion::Passed."
    )
    assert summary.read_text().startswith("Earlier.\n## Second Opinion: passed")
    endpoint.script["*"] = "Ünïcode on a line.\n" * 30_000
    so("ask", "Sound?", "--format", "github", env=env)
    assert 900_000 < summary.stat().st_size < 1024 * 1024
    assert "no room for the rest" in summary.read_text()


def test_an_unwritable_summary_changes_no_exit_code(so, endpoint, tmp_path):
    endpoint.script["*"] = review(finding())
    done = so("review", "--format", "github", env={"GITHUB_STEP_SUMMARY": str(tmp_path)})
    assert done.code == 10
    assert "cannot write the job summary" in done.err


@pytest.mark.parametrize(
    "args", ["--post", "--pr 0", "--pr 1 --staged", "--pr 1 --patch -", "--pr 1 --run true"]
)
def test_contradictory_pull_request_flags(so, args):
    assert so("review", *args.split()).code == 2


def test_a_plain_review_imports_none_of_this(so, endpoint):
    endpoint.script["*"] = review()
    imported = so("review", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "second_opinion.protocols.review.api" in imported
    assert not re.search(
        r"second_opinion\.\S*(forge|pull|sarif|alerts|discover|doctor|demo|health)", imported
    )
