"""The plugin and the skill, as the real CLIs load them."""

import shutil
import subprocess
from pathlib import Path

import pytest
from real.clis import CLIS
from real.hosts import converse
from real.providers import Say

pytestmark = pytest.mark.real

ROOT = Path(__file__).parents[2]


def claude(*args):
    done = subprocess.run(
        ["claude", "plugin", *args], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("manifest", ["plugin.json", "marketplace.json"])
def test_the_validator_accepts_it(manifest):
    claude("validate", "--strict", ROOT / ".claude-plugin" / manifest)


@pytest.mark.parametrize("cli", ["claude"], indirect=True)
def test_installing_it_gives_the_skill_and_the_tools(cli, provider, repo, tmp_path):
    for folder in (".claude-plugin", "src"):  # as in a clone, without .venv and .tools
        shutil.copytree(ROOT / folder, tmp_path / "clone" / folder)
    claude("marketplace", "add", tmp_path / "clone")
    claude("install", "second-opinion@second-opinion")
    route = "mcp__plugin_second-opinion_second-opinion__route"
    tools = [("Skill", {"skill": "second-opinion:second-opinion"}), (route, {"task": "Fix a typo"})]
    provider.play(Say(tools=tools), "Done.")
    converse(cli, "--allowedTools", route)
    assert "Give sources, not conclusions" in provider.sent(-1)
    assert "council_scale" in provider.sent(-1)


@pytest.mark.parametrize("cli", CLIS, indirect=True)
def test_an_installed_skill_is_offered_to_the_model(so, cli, provider, repo):
    assert so("skill", "install", cli.name).code == 0
    converse(cli)
    assert (
        "second-opinion/SKILL.md" if cli.name == "codex" else "before a blind panel"
    ) in provider.sent(0)
