"""`so mcp install` with each real CLI, and the real CLIs calling the server."""

import json
import subprocess

import pytest
from real.hosts import converse
from real.providers import Say
from support import reviews
from support.mcp_client import Held

from second_opinion.setup.hosts import servers
from second_opinion.setup.hosts.host import HOSTS, Host

pytestmark = pytest.mark.real


def add_own(name, called):
    scope = ["--scope", "user"] if name in ("claude", "gemini") else []
    command = ["true"] if name == "gemini" else ["--", "true"]
    subprocess.run([name, "mcp", "add", *scope, called, *command], check=True, capture_output=True)


@pytest.mark.parametrize("cli", HOSTS, indirect=True)
def test_it_registers_and_removes_only_its_own_entry(so, cli):
    add_own(cli.name, "the-users-own")
    file = servers.config_file(Host(cli.name))
    for _ in range(2):
        assert so("mcp", "install", cli.name).code == 0
    assert file.read_text().count("second_opinion") == 1
    assert "dummy" not in file.read_text()
    assert so("uninstall", "-y").code == 0
    assert ("second-opinion" in file.read_text(), "the-users-own" in file.read_text()) == (
        False,
        True,
    )
    add_own(cli.name, "second-opinion")
    assert (so("mcp", "install", cli.name).code, so("uninstall", "-y").code) == (1, 0)
    assert "second-opinion" in file.read_text()


@pytest.mark.parametrize("cli", ["codex", "gemini"], indirect=True)
def test_a_gateways_key_is_forwarded_with_its_address(so, cli, endpoint):
    env = {"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": endpoint.url}
    assert so("mcp", "install", cli.name, env=env).code == 0
    entry = servers.config_file(Host(cli.name)).read_text()
    assert all(name in entry for name in env)


def test_a_moved_home_is_remembered(so, tmp_path):
    assert (
        so("mcp", "install", "claude", env={"CLAUDE_CONFIG_DIR": str(tmp_path / "moved")}).code == 0
    )
    assert so("uninstall", "-y").code == 0
    assert not json.loads((tmp_path / "moved/.claude.json").read_text())["mcpServers"]


REVIEW = {
    "claude": ("mcp__second-opinion__review", {}),
    "codex": ("exec", "text(JSON.stringify(await tools.mcp__second_opinion__review({})))"),
    "gemini": ("mcp_second-opinion_review", {}),
    "pi": (
        "codemode",
        {"code": "return JSON.stringify(await tools.mcp__second_opinion__review({}))"},
    ),
}
# Codex starts its first turn without a server that is still starting, and a scripted model answers at once.
WAIT_AND_ALLOW = [
    *("-c", "mcp_servers.second-opinion.required=true"),
    *("-c", 'mcp_servers.second-opinion.default_tools_approval_mode="approve"'),
]


@pytest.mark.parametrize("cli", REVIEW, indirect=True)
def test_a_real_cli_gets_a_review(so, cli, provider, endpoint, repo, monkeypatch, tmp_path):
    reviews.plant(repo)
    endpoint.script = {"*": reviews.review(reviews.finding())}
    monkeypatch.setenv("LAB_KEY", "dummy-lab")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    so.seat(
        endpoint,
        "one",
        "two",
        backends={"lab": {"type": "openai", "base_url": endpoint.url, "api_key_env": "LAB_KEY"}},
    )
    assert so("mcp", "install", cli.name).code == 0
    provider.play(Say(tools=[REVIEW[cli.name]]), "Done.")
    converse(cli, *WAIT_AND_ALLOW * (cli.name == "codex"))
    assert "SQL injection in find_user" in provider.sent(-1)
    assert {request.headers["Authorization"] for request in endpoint.requests} == {
        "Bearer dummy-lab"
    }
    assert so("runs", "wait").code == 10


@pytest.mark.parametrize("cli", ["claude", "codex"], indirect=True)
def test_a_run_outlives_a_real_cli(so, cli, provider, endpoint, repo):
    reviews.plant(repo)
    endpoint.script = {"*": (held := Held(reviews.review()))}
    so.seat(endpoint, "one", "two")
    so("mcp", "install", cli.name)
    file = servers.config_file(Host(cli.name))
    file.write_text(file.read_text().replace('"4m"', '"100ms"'))
    provider.play(Say(tools=[REVIEW[cli.name]]), "Done.")
    converse(cli, *WAIT_AND_ALLOW * (cli.name == "codex"))
    assert "No result yet" in provider.sent(-1)
    held.released.set()
    assert so("runs", "wait", "--format", "json").json["verdict"] == "pass"
