import pytest
from support import reviews
from support.repo import Repo


@pytest.fixture
def panel(so, repo, endpoint):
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
def branch(panel, repo):
    """The bug is committed on `feature`, and a stray file is untracked."""
    repo.git("switch", "-c", "feature")
    repo.commit({"app.py": reviews.APP})
    repo.write({"todo.txt": "milk\n"})
    return panel


@pytest.fixture
def remote(panel, repo, tmp_path):
    """Adds an empty remote, with no HEAD that the repository knows of."""

    def add(name="origin"):
        made = Repo(tmp_path / name)
        made.git("config", "core.bare", "true")
        repo.git("remote", "add", name, made.root / ".git")

    return add
