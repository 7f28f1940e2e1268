"""Watching the processes that a test has caused."""

import time
from pathlib import Path


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def _state(pid):
    return Path(f"/proc/{int(pid)}/stat").read_text().rpartition(")")[2].split()[0]


def is_asleep(pid):
    """Whether the process is blocked, as it is while it waits for input."""
    return _state(pid) == "S"


def is_alive(pid):
    try:
        return _state(pid) != "Z"
    except OSError:
        return False


def shell(script):
    """A `command` backend."""
    return {"type": "command", "command": "sh", "args": ["-c", script]}
