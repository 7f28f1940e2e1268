import os
import shutil
import subprocess
import sys

import pytest
from support.endpoint import Status
from support.reviews import asked_ids, finding, review, rule_all

import second_opinion

pytestmark = pytest.mark.skipif(
    not shutil.which("bwrap", path=os.defpath), reason="needs bubblewrap"
)
NODE = shutil.which("node")

GOOD = "def total(prices):\n    return sum(prices)\n"
BAD = "def total(prices):\n    return sum(prices[1:])\n"
SCRIPT = 'python -c "from shop import total; assert total([1, 2]) == 3, total([1, 2])"'
MEND = """\
--- a/src/shop.py
+++ b/src/shop.py
@@ -1,2 +1,2 @@
 def total(prices):
-    return sum(prices[1:])
+    return sum(prices)
"""
PLACE = {"file": "src/shop.py", "line": 2, "quote": "return sum(prices[1:])"}
FOUND = review(finding(**PLACE, title="The first price is skipped", category="correctness"))


def proves(script, patch=""):
    return {"proofs": [{"id": "F1", "script": script, "patch": patch}]}


@pytest.fixture
def shop(so, repo, endpoint):
    """A project that is installed, editable, in its own venv, with a bug that seat `a` alone has seen."""
    repo.commit(
        {"src/shop.py": GOOD, ".gitignore": ".venv\n", "tests/test_shop.py": "ok = False\n"}
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.root / ".venv"], check=True)
    (next(repo.root.glob(".venv/lib/*/site-packages")) / "shop.pth").write_text(
        f"{repo.root}/src\n"
    )
    repo.write({"src/shop.py": BAD})
    so.seat(endpoint, "a", "b", chair="chair")
    endpoint.script = {"b": review(reviewed=["src/shop.py"]), "chair": rule_all("confirm", **PLACE)}
    return endpoint.script


def test_a_real_bug_is_reproduced_and_its_script_and_patch_can_be_kept(so, shop, repo, endpoint):
    shop["a"] = [FOUND, proves(SCRIPT, MEND)]
    done = so("review", "--prove", "-v")
    assert done.code == 10 and "**Reproduced.**" in done.out and "AssertionError: 2" in done.out
    assert (
        "On the reviewed code it exited 1." in done.out
        and "On the patched code it exited 0." in done.out
    )
    assert (
        SCRIPT in endpoint.to("chair")[0].text
        and "AssertionError: 2" in endpoint.to("chair")[0].text
    )
    assert (repo.root / "src/shop.py").read_text() == BAD
    assert so("runs", "show", "last", "--proof", "F1").out == SCRIPT + "\n"
    subprocess.run(
        ["git", "apply"],
        input=so("runs", "show", "last", "--patch", "F1").out,
        text=True,
        check=True,
    )
    assert (repo.root / "src/shop.py").read_text() == GOOD
    assert so("runs", "show", "last", "--proof", "F2").code == 1


@pytest.mark.parametrize("between", ["", "\n"])
def test_a_patch_to_several_files_needs_no_git_headers(so, shop, between):
    new_file = "--- /dev/null\n+++ b/src/tax.py\n@@ -0,0 +1,7 @@\n+RATE = 0\n"
    shop["a"] = [FOUND, proves(SCRIPT, MEND + between + new_file)]
    (found,) = so("review", "--prove", "--format", "json").json["findings"]
    assert [run["tree"] for run in found["proof"]["runs"]] == ["reviewed", "patched"]
    assert "+RATE = 0" in found["proof"]["patch"]


@pytest.mark.skipif(not NODE, reason="needs Node")
def test_a_node_bug_is_reproduced_against_the_base(so, repo, endpoint):
    repo.commit(
        {"sum.js": "module.exports = xs => require('add')(xs);\n", ".gitignore": "node_modules\n"}
    )
    repo.write(
        {"node_modules/add/index.js": "module.exports = xs => xs.reduce((a, b) => a + b, 0);\n"}
    )
    repo.write({"sum.js": "module.exports = xs => require('add')(xs.slice(1));\n"})
    so.seat(endpoint, "a")
    script = "node -e \"require('assert').equal(require('./sum')([1, 2]), 3)\""
    endpoint.script["a"] = [
        review(finding(file="sum.js", quote="require('add')(xs.slice(1))")),
        proves(script),
    ]
    path = f"{os.path.dirname(NODE)}{os.pathsep}{os.defpath}"
    (found,) = so("review", "--prove", "--format", "json", env={"PATH": path}).json["findings"]
    assert (found["evidence"], [run["tree"] for run in found["proof"]["runs"]]) == (
        "reproduced",
        ["reviewed", "base"],
    )


@pytest.mark.parametrize(
    "reply",
    [
        proves("exit 1", MEND),
        proves("true"),
        proves(
            "grep -q True tests/test_shop.py",
            "--- a/tests/test_shop.py\n+++ b/tests/test_shop.py\n@@ -1 +1 @@\n-ok = False\n+ok = True\n",
        ),
        proves(
            "! test -f tests/test_shop.py",
            "diff --git a/tests/test_shop.py b/x.py\nsimilarity index 100%\n"
            "rename from tests/test_shop.py\nrename to x.py\n",
        ),
        proves("exit 1", "--- a/../../escape\n+++ b/../../escape\n@@ -0,0 +1 @@\n+x\n"),
        proves(""),
        Status(401),
    ],
)
def test_what_proves_nothing_is_not_reproduced_and_clears_nothing(shop, endpoint, reply):
    shop["a"] = [FOUND, reply]
    result = second_opinion.review(prove=True)
    assert (result.verdict, result.findings[0].evidence) == ("block", "quote")
    assert len(endpoint.to("a")) <= 3


def test_a_script_that_hangs_on_the_bug_has_not_reproduced_it(so, shop, endpoint):
    so.seat(endpoint, "a", "b", chair="chair", sandbox={"timeout": "1s"})
    shop["a"] = [FOUND, proves("grep -q '1:' src/shop.py && sleep 600; true")]
    result = second_opinion.review(prove=True)
    assert (result.verdict, result.findings[0].evidence) == ("block", "quote")
    assert len(endpoint.to("a")) <= 3


def test_one_repair_turn_sees_the_output(shop, endpoint):
    shop["a"] = [FOUND, proves("python -c 'import shp'"), proves(SCRIPT)]
    assert second_opinion.review(prove=True).findings[0].evidence == "reproduced"
    assert "No module named 'shp'" in endpoint.to("a")[2].text


def test_the_verifier_may_reject_a_script_that_only_searches_the_source(shop):
    shop |= {
        "a": [FOUND, proves("! grep -q '1:' src/shop.py")],
        "chair": rule_all("dispute", **PLACE),
    }
    result = second_opinion.review(prove=True)
    assert (result.verdict, result.findings[0].status) == ("pass", "rejected")


def test_reproduced_findings_rank_first(shop):
    agreed = finding(
        file="src/shop.py", quote="def total(prices):", title="No currency is given", category=""
    )
    shop |= {
        "a": [review(agreed, *FOUND["findings"]), {"proofs": [{"id": "F2", "script": SCRIPT}]}]
    }
    shop["b"] = [review(agreed), proves("")]
    assert [each.id for each in second_opinion.review(prove=True).findings] == ["F2", "F1"]


def test_recheck_runs_the_script_first(shop, repo, endpoint):
    shop["a"] = [FOUND, proves(SCRIPT)]
    second_opinion.review(prove=True)
    endpoint.requests.clear()
    assert (second_opinion.recheck("last").verdict, endpoint.requests) == ("block", [])
    shop |= {"a": rule_all("open"), "b": rule_all("open")}
    repo.write({"src/shop.py": BAD.replace("[1:]", "[:1]")})
    assert second_opinion.recheck("last").verdict == "block"
    assert (
        asked_ids(endpoint.to("a")[0]) == ["F1"] and "AssertionError: 1" in endpoint.to("a")[0].text
    )
    repo.write({"src/shop.py": GOOD + "# mended\n"})
    shop["a"] = rule_all("fixed", file="src/shop.py", quote="return sum(prices)")
    assert (
        second_opinion.recheck("last").verdict == "pass"
        and "now passes" in endpoint.to("a")[1].text
    )


def test_without_a_sandbox_it_refuses_before_any_call(so, shop, endpoint, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    (tmp_path / "bin/bwrap").symlink_to(shutil.which("false"))
    done = so("review", "--prove", env={"PATH": str(tmp_path / "bin")})
    assert (done.code, endpoint.requests) == (1, []) and "bubblewrap" in done.err


def test_a_miscounted_patch_is_handed_on_as_git_would_write_it(so, shop, repo):
    shop["a"] = [FOUND, proves(SCRIPT, MEND.replace("-1,2 +1,2", "-1,7 +1,9"))]
    so("review", "--prove")
    subprocess.run(
        ["git", "apply"],
        input=so("runs", "show", "last", "--patch", "F1").out,
        text=True,
        check=True,
    )
    assert (repo.root / "src/shop.py").read_text() == GOOD


def test_a_saved_script_reopens_a_fixed_finding(shop, repo):
    shop["a"] = [FOUND, proves(SCRIPT)]
    second_opinion.review(prove=True)
    repo.write({"src/shop.py": GOOD + "# mended\n"})
    shop |= dict.fromkeys("ab", rule_all("fixed", file="src/shop.py", quote="return sum(prices)"))
    assert second_opinion.recheck("last").verdict == "pass"
    repo.write({"src/shop.py": GOOD.replace("(prices)\n", "(prices[-1:])\n")})
    assert second_opinion.recheck("last").verdict == "block"
