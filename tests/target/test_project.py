import pytest
from support.repo import Repo

from second_opinion.errors import InputError, Interrupted
from second_opinion.protocols.ask.attach import attach_change


def test_inside_a_repository(repo, project, monkeypatch):
    repo.write({"sub/a": ""})
    monkeypatch.chdir("sub")
    found = project()
    assert (found.root, found.workspace(None, True).kind) == (repo.root, "worktree")
    assert found.workspace(True, False) == found.workspace(None, True)
    assert found.workspace(False, True) is found.workspace(None, False) is None


def test_outside_git(project, monkeypatch):
    monkeypatch.chdir("tmp")
    assert project().workspace(None, True) is None
    assert project().workspace(True, False).kind == "folder"
    with pytest.raises(InputError, match="not in a git repository"):
        attach_change(project(), None, None)


def test_a_repository_rooted_at_home(home, project, monkeypatch):
    Repo(home).write({"work/a": ""})
    monkeypatch.chdir(home)
    with pytest.raises(InputError, match="whole home folder"):
        project().workspace(True, False)
    monkeypatch.chdir("work")
    assert project().workspace(None, True) is None
    assert project().workspace(True, False).root == str(home / "work")
    with pytest.raises(InputError, match="rooted at your home"):
        attach_change(project(), None, False)


def test_a_home_dot_folder_needs_a_choice(home, project, monkeypatch):
    Repo(home / ".config/editor").write({"a": "x\n"})
    monkeypatch.chdir(home / ".config/editor")
    for attempt in (
        lambda: project().workspace(None, True),
        lambda: attach_change(project(), None, None),
    ):
        with pytest.raises(InputError, match="--no-repo"):
            attempt()
    assert project().workspace(True, False)
    assert attach_change(project(), None, False).files


def test_a_repository_is_not_shared_as_a_plain_folder_when_git_is_missing(
    repo, project, monkeypatch
):
    monkeypatch.setenv("PATH", "/nonexistent")
    with pytest.raises(InputError, match="Install git"):
        project().workspace(True, False)


def test_cancellation(repo, project):
    found = project()
    found.cancel.fire()
    with pytest.raises(Interrupted):
        attach_change(found, None, None)
