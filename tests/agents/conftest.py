import pytest
from support import reviews


@pytest.fixture
def panel(so, endpoint, repo):
    """Two families that find nothing, and a small uncommitted change."""
    reviews.plant(repo)
    so.seat(endpoint, "one", "two")
    endpoint.script = {"*": reviews.review()}
    return endpoint


@pytest.fixture
def large(panel, repo):
    """The same, with a change of council scale."""
    repo.write({"app.py": reviews.APP + "".join(f"limit_{n} = {n}\n" for n in range(200))})
    return panel
