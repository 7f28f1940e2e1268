import pytest
from support import reviews
from support.repo import Repo

from second_opinion.model.target import TargetSpec
from second_opinion.target.collect import collect


@pytest.fixture
def target(project):
    def make(kind="uncommitted", patch=None, **spec):
        data = patch.encode() if isinstance(patch, str) else patch
        return collect(project(), TargetSpec(kind=kind, **spec), patch=data)

    return make


@pytest.fixture
def watchful(so, repo, endpoint):
    """One commit on main, and two seats that report the bug if, and only if, they are shown it."""
    repo.commit({"app.py": reviews.BASE, "docs/guide.md": "A guide.\n"})
    so.seat(endpoint, "a", "b")

    def answer(request):
        listed = repo.git("ls-files", "--cached", "--others") + repo.git(
            "log", "--all", "--format=", "--name-only"
        )
        names = sorted(set(listed.split()))
        found = [reviews.finding()] if reviews.BUG in request.text else []
        return reviews.review(*found, reviewed=[name for name in names if name in request.text])

    endpoint.script = {"*": answer}
    return endpoint


@pytest.fixture
def branch(watchful, repo):
    """The bug is committed on `feature`, and a stray file is untracked."""
    repo.git("switch", "-c", "feature")
    repo.commit({"app.py": reviews.APP})
    repo.write({"todo.txt": "milk\n"})
    return watchful


@pytest.fixture
def remote(watchful, repo, tmp_path):
    """Adds an empty remote, with no HEAD that the repository knows of."""

    def add(name="origin"):
        made = Repo(tmp_path / name)
        made.git("config", "core.bare", "true")
        repo.git("remote", "add", name, made.root / ".git")

    return add
