import json
import re
import shlex
from pathlib import Path

import pytest
from support import reviews

import second_opinion

ROOT = Path(__file__).parents[2]
SKILL = "second-opinion/SKILL.md"


def test_the_plugin_uses_the_skill_that_is_printed(so):
    plugin = json.loads((ROOT / ".claude-plugin/plugin.json").read_text())
    assert (ROOT / plugin["skills"] / SKILL).read_text() == so("skill").out
    assert plugin["version"] == second_opinion.__version__


def test_every_command_that_the_skill_shows_runs(so, panel, repo, monkeypatch):
    shown = [
        "".join(each)
        for each in re.findall(r"`(so [^`]+)`|^(so .+)", so("skill").out, re.MULTILINE)
    ]
    assert len(shown) > 15
    repo.write({"plan.md": "Export nightly.\n"})
    repo.git("add", "--all")

    def answer(request):
        about = reviews.review(reviewed=["app.py", "plan.md", "util.py"])
        return (
            reviews.rulings(*([reviews.ruling("pass", "C1")] if "No query" in request.text else []))
            | about
        )

    panel.script = {"*": answer}
    run = so("review", "--format", "json").json["run"]
    for line in sorted(shown, key=lambda line: line.startswith("so init")):
        if line.startswith("so init"):  # as on first use
            so.configure({"backends": {"openai": {"base_url": panel.url}}})
            panel.script = {"gpt-5": "Hello."}
            monkeypatch.setenv("OPENAI_API_KEY", "dummy")
        done = so(*[run if word == "RUN" else word for word in shlex.split(line)[1:]])
        assert done.code in ((11, 12) if line.startswith("so audit") else (0,)), (
            line,
            done.out,
            done.err,
        )
        run = done.out.strip() if "--detach" in line else run


def test_it_installs_for_each_cli_that_is_found(so, home, tmp_path):
    assert so("skill", "install").code == 1
    (home / ".claude").mkdir()
    (tmp_path / "moved").mkdir()
    assert so("skill", "install", env={"CODEX_HOME": "moved"}).code == 0
    assert set(tmp_path.rglob("SKILL.md")) == {
        home / ".claude/skills" / SKILL,
        tmp_path / "moved/skills" / SKILL,
    }


def test_named_places_are_refreshed_and_nothing_else_is_touched(so, home, tmp_path):
    (home / ".claude").mkdir()
    old = home / ".pi/agent/skills" / SKILL
    old.parent.mkdir(parents=True)
    old.write_text("old")
    assert so("skill", "install", "pi", "gemini", "--dir", "own").code == 0
    written = {old, home / ".gemini/skills" / SKILL, tmp_path / "own" / SKILL}
    assert set(tmp_path.rglob("SKILL.md")) == written
    assert {file.read_text() for file in written} == {so("skill").out}
    assert so("skill", "install", "emacs").code == 2


@pytest.mark.parametrize("link, target", [(SKILL, "mine/SKILL.md"), ("second-opinion", "mine")])
def test_a_link_is_refused_before_anything_is_written(so, home, link, target):
    (home / "mine").mkdir()
    (home / "mine/SKILL.md").write_text("mine")
    path = home / ".codex/skills" / link
    path.parent.mkdir(parents=True)
    path.symlink_to(home / target)
    done = so("skill", "install", "claude", "codex")
    assert (done.code, (home / "mine/SKILL.md").read_text()) == (1, "mine")
    assert "symbolic link" in done.err
    assert not (home / ".claude").exists()


def test_another_skill_of_the_same_name_is_never_lost(so, home):
    theirs = home / ".claude/skills" / SKILL
    theirs.parent.mkdir(parents=True)
    theirs.write_text("my own skill")
    assert (so("uninstall", "--yes").code, theirs.read_text()) == (0, "my own skill")
    said = so("skill", "install", "claude").out + so("skill", "install", "claude").out
    so("uninstall", "--yes")
    (backup,) = theirs.parent.iterdir()
    assert (backup.read_text(), said.count(str(backup))) == ("my own skill", 1)
