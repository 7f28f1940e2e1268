import json
import os
import signal
import subprocess
import sys

import pytest
from support.endpoint import HANG
from support.so import SO

from second_opinion.setup.hosts import installer


def tree(folder):
    return {
        str(path.relative_to(folder))
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


@pytest.fixture
def used(so, large, home, tmp_path):
    """Everything that can be installed without an agent CLI, and some history."""
    so("skill", "install", "claude", "--dir", tmp_path / "own")
    so("hook", "install")
    so("hook", "run", stdin='{"hook_event_name": "Stop"}')
    assert so("review").code == 0
    assert (
        so("runs", "show", "--open", "-o", tmp_path / "saved.md", env={"BROWSER": "true"}).code == 0
    )
    assert list(so.state.glob("runs/*/report.html"))
    so("hook", "run", stdin='{"hook_event_name": "Stop"}')
    (so.state / "consent").write_text("seat\n")


def unprivileged(*args):
    """Root passes any permission, unless it is in a user namespace that gives it no name."""
    prefix = [] if os.geteuid() else ["unshare", "--user"]
    if subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("root cannot shed its rights here")
    return subprocess.run([*prefix, *SO, *args], capture_output=True, text=True)


def test_it_asks_then_removes_all_but_the_config(so, used, home, repo, tmp_path):
    so("hook", "install", "--project")
    before = tree(tmp_path)
    for reply in ("n\n", "\n", "yep\n", ""):
        assert (so("uninstall", stdin=reply).code, tree(tmp_path)) == (1, before)
    done = so("uninstall", stdin="YES\r\n")
    assert done.code == 0
    assert all(
        words in done.out
        for words in ("skill: ", "hook entries", "history: 1 run ", "second-opinion-panel")
    )
    assert tree(home) == {".config/second-opinion/config.toml"}
    assert not (
        so.state.exists() or list((tmp_path / "own").iterdir()) or tree(repo.root / ".claude")
    )
    assert so("uninstall", "--all", "-y").code == 0
    assert not so.config.parent.exists()


def test_an_interruption_removes_nothing(so, home):
    so("skill", "install", "claude")
    before = tree(home)
    process = so.start("uninstall", stdin=subprocess.PIPE)
    assert process.stderr.read(2) == b"Go"
    process.send_signal(signal.SIGINT)
    assert (process.wait(30), tree(home)) == (130, before)
    so.finish(process)


def test_the_users_files_stay_and_so_does_a_config_among_the_history(so, used, home):
    [run] = (so.state / "runs").iterdir()
    config = run / "round-1/settings.json"
    own = [
        config,
        run / "notes.md",
        so.state / "runs/mine.json",
        home / ".claude/skills/second-opinion/extra.md",
    ]
    for file in own:
        file.write_text("")
    so.config.unlink()
    so.config.symlink_to(config)
    settings = home / ".claude/settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"model": "mine"}))
    done = so("uninstall", "-y")
    assert done.code == 0 and "notes.md" in done.out
    assert tree(home) == {str(file.relative_to(home)) for file in (*own, so.config, settings)}
    assert json.loads(settings.read_text()) == {"model": "mine"}
    assert so("uninstall", "-y", "--all").code == 0
    assert (so.config.is_symlink(), config.exists()) == (False, True)


def test_no_link_is_removed_or_left_dangling(so, used, home, tmp_path):
    links = [so.state / "runs", so.state, so.config.parent]
    for number, link in enumerate(links):
        link.rename(tmp_path / f"real{number}")
        link.symlink_to(tmp_path / f"real{number}")
    links.append(home / ".codex/skills/second-opinion")
    links[-1].parent.mkdir(parents=True)
    links[-1].symlink_to(home / ".claude/skills/second-opinion")
    assert so("uninstall", "-y", "--all").code == 0
    assert all(link.is_symlink() and link.exists() for link in links)
    assert not tree(tmp_path / "real0") | tree(tmp_path / "real2") | tree(home / ".claude")


def test_relative_xdg_values_leave_the_working_folder_alone(so, repo):
    files = {"x/second-opinion/config.toml": "", "x/second-opinion/ledger.jsonl": ""}
    repo.write(files)
    assert (
        so("uninstall", "-y", "--all", env={"XDG_CONFIG_HOME": "x", "XDG_STATE_HOME": "x"}).code
        == 0
    )
    assert files.keys() < tree(repo.root)


def test_dots_after_a_link_are_resolved_as_the_system_does(so, repo):
    repo.write({"so.toml": "", "deep/so.toml": "", "deep/inner/keep": ""})
    (repo.root / "link").symlink_to("deep/inner")
    assert so("uninstall", "-y", "--all", "--config", "link/../so.toml").code == 0
    assert [(repo.root / name).exists() for name in ("so.toml", "deep/so.toml")] == [True, False]


def test_what_cannot_be_inspected_stops_it_before_any_deletion(so, used, home):
    before = tree(home)
    for config in ("missing/../so.toml", home):
        assert (so("uninstall", "-y", "--all", "--config", config).code, tree(home)) == (1, before)
    (so.state / "runs").chmod(0)
    done = unprivileged("uninstall", "-y")
    (so.state / "runs").chmod(0o700)
    assert (done.returncode, tree(home)) == (1, before)
    assert "cannot inspect" in done.stderr


def test_one_undeletable_file_does_not_stop_the_rest(so, used, tmp_path, home):
    stuck = tmp_path / "own/second-opinion"
    stuck.chmod(0o500)
    done = unprivileged("uninstall", "-y")
    stuck.chmod(0o700)
    assert done.returncode == 1
    assert str(stuck) in done.stderr
    assert not (tree(home / ".claude") or (so.state / "runs").exists())
    assert (so("uninstall", "-y").code, stuck.exists()) == (0, False)


def test_it_refuses_during_a_run_and_inside_a_panelist(so, panel):
    panel.script = {"*": HANG}
    run = so("review", "--detach").out.strip()
    done = so("uninstall", "-y")
    so("runs", "cancel", run)
    assert done.code == 1
    assert f"so runs cancel {run}" in done.err
    assert so("uninstall", "-y", env={"SECOND_OPINION_DEPTH": ""}).code == 3


def test_another_so_on_the_path_is_named_and_kept(so, tmp_path):
    other = tmp_path / "so"
    other.touch(0o755)
    assert str(other) in so("uninstall", env={"PATH": str(tmp_path)}).out
    assert other.exists()


@pytest.mark.parametrize(
    "receipt, words", [("pipx_metadata.json", "pipx uninstall"), ("uv-receipt.toml", "uv tool")]
)
def test_the_installers_own_command_is_given(tmp_path, monkeypatch, receipt, words):
    (tmp_path / receipt).touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert installer.removal_command().startswith(words)
