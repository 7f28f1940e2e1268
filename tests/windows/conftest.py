"""These tests run on every system: in the ordinary suite, under Wine with `make test-windows`, and on Windows."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from windows.seats import Readers

# Read before the suite's `home` fixture empties the environment.
STARTED_WITH = dict(os.environ)
GIT = shutil.which("git")


@pytest.fixture(autouse=True)
def windows_environment(home, tmp_path, monkeypatch):
    if sys.platform == "win32":
        for name in ("SYSTEMROOT", "COMSPEC", "PATHEXT"):
            monkeypatch.setenv(name, STARTED_WITH[name])
        monkeypatch.setenv("USERPROFILE", str(home))
        monkeypatch.setenv("TEMP", str(tmp_path / "tmp"))
        monkeypatch.setenv(
            "PATH",
            os.pathsep.join([str(Path(GIT).parent), rf"{STARTED_WITH['SYSTEMROOT']}\System32"]),
        )


@pytest.fixture
def readers(so, tmp_path):
    return Readers(so, tmp_path / "seen")
