import os
import socket

import pytest
from real.clis import KEY, SEATS
from real.providers import Provider


@pytest.fixture(autouse=True)
def real_programs(home, monkeypatch):
    """Puts the pinned programs on PATH, and only where they can reach nothing but a mock."""
    if "SO_TEST_PATH" not in os.environ or [
        name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))
    ]:
        pytest.fail("run these with `make test-real`, which cuts off the network")
    monkeypatch.setenv("PATH", os.environ["SO_TEST_PATH"] + os.pathsep + os.defpath)


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture(params=SEATS)
def cli(request, provider, home, monkeypatch):
    """Each agent CLI in turn, with a dummy key exported. Parametrize it indirectly to choose some."""
    chosen = SEATS[request.param](provider.origin, home)
    chosen.prepare()
    monkeypatch.setenv(chosen.key_variable, KEY)
    return chosen
