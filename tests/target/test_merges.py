"""A merge is reviewed for what the merger wrote."""

import pytest

from second_opinion.errors import NoChangesError
from second_opinion.setup.push import hook_targets


@pytest.fixture
def conflict(repo):
    """Main is being merged into a branch, and one line conflicts."""
    repo.commit({"rate.py": "rate = 1\n", "guard.py": "run()\n"})
    repo.git("switch", "-c", "topic")
    repo.commit({"rate.py": "rate = 2\n", "ours.py": "ours = 1\n"})
    repo.git("switch", "main")
    repo.commit(
        {"rate.py": "rate = 3\n", "theirs.py": "theirs = 1\n", "guard.py": "check()\nrun()\n"}
    )
    repo.git("switch", "topic")
    repo.git("merge", "main", check=False)
    repo.write({"rate.py": "rate = 23\n"})
    repo.git("add", "-A")
    return repo


def added(found):
    return {
        file.path: [line for hunk in file.hunks for line in hunk.lines if line[0] == "+"]
        for file in found.files
    }


def stored(repo):
    return {path: path.read_bytes() for path in (repo.root / ".git").rglob("*") if path.is_file()}


def test_only_the_resolution_is_shown_and_nothing_is_written(conflict, target):
    before = stored(conflict)
    staged = target("staged")
    assert stored(conflict) == before
    commit = conflict.commit()
    before = stored(conflict)
    for found in (staged, target("head"), target("head", ref=commit)):
        assert added(found) == {"rate.py": ["+rate = 23"]}
        assert {"-rate = 2", "-rate = 3"} <= set(found.files[0].hunks[0].lines)
    assert stored(conflict) == before


def test_code_slipped_in_or_dropped_by_the_merger_is_shown(conflict, target):
    conflict.commit({"theirs.py": "theirs = 1\nbug()\n", "guard.py": "run()\n"})
    found = target("head")
    assert added(found) == {"guard.py": [], "rate.py": ["+rate = 23"], "theirs.py": ["+bug()"]}
    assert "-check()" in found.files[0].hunks[0].lines


def test_the_commit_hook_sends_only_the_resolution(so, conflict, endpoint):
    so.seat(endpoint, "a", "b")
    endpoint.script = {"*": {"reviewed": ["rate.py"], "findings": []}}
    assert (so("hook", "git").code, len(endpoint.requests)) == (0, 2)
    assert "rate = 23" in endpoint.requests[0].text
    assert "theirs" not in endpoint.requests[0].text


def test_a_pushed_merge_of_known_commits_is_that_merge(conflict):
    old = conflict.git("rev-parse", "HEAD").strip()
    conflict.git("update-ref", "refs/remotes/origin/main", "main")
    new = conflict.commit()
    line = f"refs/heads/topic {new} refs/heads/topic {old}\n"
    assert hook_targets("origin", line.encode()) == [{"commit": new}]


def test_no_merge_driver_is_run(conflict, target, tmp_path):
    conflict.commit({".gitattributes": "*.py merge=mine\n"})
    conflict.git("config", "merge.mine.driver", f"touch {tmp_path / 'ran'}")
    assert added(target("head"))["rate.py"] == ["+rate = 23"]
    assert not (tmp_path / "ran").exists()


def test_a_merge_of_several_branches(repo, target):
    repo.commit({"a": "a\n"})
    for name in "xyz":
        repo.git("switch", "-c", name, "main")
        repo.commit({f"{name}.py": f"{name}\n"})
    repo.git("merge", "x", "y")
    with pytest.raises(NoChangesError, match="a merge"):
        target("head")
    repo.write({"x.py": "x\nbug()\n"})
    repo.git("commit", "-a", "--amend", "--no-edit")
    assert added(target("head")) == {"x.py": ["+bug()"]}


def test_a_merge_that_git_cannot_redo_is_shown_whole(repo, target):
    repo.commit({"a": "a\n"})
    repo.git("switch", "--orphan", "other")
    repo.commit({"b": "b\n"})
    repo.git("merge", "--allow-unrelated-histories", "main")
    found = target("head")
    assert (added(found), "first parent" in found.description) == ({"a": ["+a"]}, True)


def test_in_a_linked_worktree(conflict, target, tmp_path, monkeypatch):
    conflict.commit()
    conflict.git("worktree", "add", "--detach", tmp_path / "linked")
    monkeypatch.chdir(tmp_path / "linked")
    assert added(target("head")) == {"rate.py": ["+rate = 23"]}
