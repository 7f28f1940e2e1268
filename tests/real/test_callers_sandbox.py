"""`so` as Codex runs it: inside the real `codex sandbox`."""

import subprocess

import pytest
from support.so import SO

pytestmark = pytest.mark.real


@pytest.fixture
def confined(so, endpoint, repo):
    so.seat(endpoint, "a")

    def run(*args, network):
        settings = [
            'sandbox_mode="workspace-write"',
            f"sandbox_workspace_write.network_access={str(network).lower()}",
            # The test's home is in the temporary folder, which would be writable.
            "sandbox_workspace_write.exclude_slash_tmp=true",
        ]
        flags = [word for setting in settings for word in ("-c", setting)]
        argv = ["codex", "sandbox", *flags, "--", *SO, *args]
        return subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL)

    return run


@pytest.mark.parametrize(
    "args", [["ask", "Sound?"], ["ask", "Sound?", "--detach"], ["doctor", "--ping"]]
)
def test_without_the_network_it_says_to_leave_the_sandbox(confined, endpoint, args):
    done = confined(*args, network=False)
    assert (done.returncode, endpoint.requests) == (1, []), done.stderr
    assert "forbids the network" in done.stderr and "outside the sandbox" in done.stderr


def test_with_a_read_only_history_it_answers_but_cannot_detach(confined):
    done = confined("ask", "Sound?", network=True)
    assert "A scripted answer." in done.stdout, done.stderr
    assert "could not be recorded" in done.stdout and "sandbox" in done.stdout
    done = confined("ask", "Sound?", "--detach", network=True)
    assert (done.returncode, "outside it" in done.stderr) == (2, True)
