import pytest
from support.reviews import plant, review


@pytest.fixture
def panel(so, repo, endpoint):
    """A planted bug, seats `a`, `b` and `c` that find nothing until scripted otherwise, and a chair."""
    plant(repo)
    so.seat(endpoint, "a", "b", "c", chair="chair")
    endpoint.script = {"*": review()}
    return endpoint.script
