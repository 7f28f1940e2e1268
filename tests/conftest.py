import os

import pytest
from support.endpoint import Endpoint
from support.repo import Repo
from support.so import So

KEPT = ("PATH", "LANG", "TERM", "LD_LIBRARY_PATH")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test gets an empty environment and a scratch home, so none can reach real keys, config or history."""
    for name in list(os.environ):
        if name not in KEPT and not name.startswith(("PYTEST_", "SO_TEST_")):
            monkeypatch.delenv(name)
    for name, folder in (("HOME", "home"), ("TMPDIR", "tmp")):
        (tmp_path / folder).mkdir()
        monkeypatch.setenv(name, str(tmp_path / folder))
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.setenv("PATH", os.defpath)  # leaves out any agent CLI of the developer's own
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """An empty repository on `main`, which is also the working directory."""
    made = Repo(tmp_path / "repo")
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


@pytest.fixture
def so(home):
    return So(home)
