"""Names and text outside ASCII, where the locale knows nothing else."""

import os
import subprocess
import sys

import pytest
from support.reviews import APP, BUG, SAFE, finding, review, rule_all

POSIX = {"LC_ALL": "POSIX", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
NAME = "größe.py"


@pytest.fixture(autouse=True)
def change(so, repo, endpoint):
    repo.commit({NAME: "", "価格.py": "price = 'one hundred'\n"})
    repo.git("switch", "-c", "größer")
    repo.write({NAME: APP})
    so.seat(endpoint, "a", "b")
    endpoint.script["*"] = review(finding(file=NAME, title="Größe ist ungeprüft"), reviewed=[NAME])


def test_the_command(so, repo, endpoint):
    done = so("review", "Größe prüfen", "--path", NAME, "-o", "../größe.html", env=POSIX)
    assert done.code == 10 and NAME in done.out and "changed during" not in done.out
    assert "Größe prüfen" in endpoint.requests[0].text
    repo.write({NAME: APP.replace(BUG, SAFE)})
    endpoint.script["*"] = rule_all("fixed", file=NAME, quote=SAFE)
    assert so("recheck", env=POSIX).code == 0
    assert "Größe prüfen" in so("runs", env=POSIX).out


def test_the_library(repo, endpoint):
    def verdict(call):
        program = f"import second_opinion as so; result = so.{call}; print(result.verdict, len(result.notices))"
        done = subprocess.run(
            [sys.executable, "-c", program], env=os.environ | POSIX, capture_output=True, text=True
        )
        assert not done.returncode, done.stderr
        return done.stdout.strip()

    assert verdict(f"review(files=[{NAME!a}])") == "block 0"
    assert verdict("review()") == "block 0"
    repo.write({NAME: APP.replace(BUG, SAFE)})
    endpoint.script["*"] = rule_all("fixed", file=NAME, quote=SAFE)
    assert verdict("recheck()") == "pass 0"
