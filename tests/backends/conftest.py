import pytest
from support.http_seats import HttpSeats


@pytest.fixture
def seats(endpoint, monkeypatch):
    made = HttpSeats(endpoint, monkeypatch)
    yield made
    assert not made.strays
