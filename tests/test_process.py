import os
import select
import signal
import subprocess
import sys
import time

import pytest

from second_opinion import process
from second_opinion.cancel import Cancel

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and setsid")


@pytest.fixture
def all_ended(tmp_path):
    """Scripts hold the pipe `alive` open, so it reaches its end when the last of their processes does."""
    os.mkfifo(tmp_path / "alive")
    pipe = os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)
    yield lambda: bool(select.select([pipe], [], [], 20)[0]) and os.read(pipe, 1) == b""
    os.close(pipe)


def sh(script, **options):
    return process.run(["sh", "-c", script], **options)


def test_large_input_and_both_outputs_flow_at_once():
    data = os.urandom(2_000_000)
    done = sh("head -c 200000 /dev/zero >&2; cat; echo end >&2; exit 4", stdin=data)
    assert (done.code, done.stdout, done.stopped) == (4, data, None)
    assert len(done.stderr) == 65536 and done.stderr.endswith(b"end\n")


def test_without_input_a_reader_is_not_left_waiting():
    assert sh("cat", timeout=60).ok


def test_a_fired_token_starts_nothing(tmp_path):
    cancel = Cancel()
    cancel.fire()
    assert sh("touch ran", cancel=cancel).stopped == "cancelled"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("reason", ["timeout", "cancelled"])
@pytest.mark.parametrize(
    "helper",
    ["sleep 600 & echo up", pytest.param("setsid sh -c 'echo up; sleep 600' &", marks=linux)],
)
def test_no_descendant_survives_a_stop(all_ended, helper, reason):
    cancel = Cancel()
    done = sh(
        f"exec 9> alive; trap '' TERM; {helper}\nwait",
        cancel=cancel,
        on_output=lambda _: cancel.fire(reason),
    )
    assert done.stopped == reason
    assert all_ended()


@linux
@pytest.mark.parametrize("ending", ["exit 0", "sleep 600"])
def test_a_guarded_program_leaves_no_daemon(all_ended, ending):
    helper = "(setsid sh -c 'echo > up; exec sleep 60' &)"
    script = f"exec 9> alive; mkfifo up; {helper}; read _ < up; echo answer; {ending}"
    done = sh(script, guard=True, timeout=1 if "sleep" in ending else 60)
    assert done.stdout == b"answer\n"
    assert all_ended()


def test_a_helper_holding_stdout_is_ended(all_ended):
    done = sh("exec 9> alive; sleep 600 & echo answer")
    assert done.ok and done.stdout == b"answer\n"
    assert all_ended()


@linux
def test_a_helper_out_of_reach_does_not_hold_up_the_answer():
    done = sh("mkfifo up; setsid sh -c 'echo $$ > up; exec sleep 600' & cat up")
    os.kill(int(done.stdout), signal.SIGKILL)
    assert done.ok


@pytest.mark.skipif(
    sys.platform != "linux" or not os.path.exists("/bin/ps"), reason="compares /proc with ps"
)
def test_ps_lists_a_process_as_proc_does():
    ours = (os.getpid(), os.getppid(), os.getsid(0))
    assert ours in process._listed_by_ps() and ours in process._listed_in_proc()


def test_a_flood_is_stopped():
    done = sh("yes", limit=100_000)
    assert done.stopped == "overflow" and len(done.stdout) < 200_000


def test_a_program_that_exits_cleanly_on_being_stopped_is_still_stopped():
    assert sh("trap 'exit 0' TERM INT; sleep 600 & wait", timeout=0.2).stopped == "timeout"


def test_the_guard_ends_the_group_when_the_caller_is_killed(all_ended):
    code = "import os, sys; from second_opinion.process import run\n"
    code += "run(['sh', '-c', sys.argv[1]], guard=True, on_output=lambda chunk: os.write(1, chunk))"
    script = "exec 9> alive; sleep 600 & echo up; wait"
    with subprocess.Popen([sys.executable, "-c", code, script], stdout=subprocess.PIPE) as caller:
        assert caller.stdout.readline() == b"up\n"
        caller.kill()
    assert all_ended()


def test_a_slow_listener_loses_no_output(tmp_path):
    script = "printf first; while [ ! -e heard ]; do sleep 0.01; done; printf last"

    def listen(chunk):
        if chunk == b"first":
            (tmp_path / "heard").touch()
            time.sleep(1.5)  # as when it reports progress to a terminal that is paused

    assert process.run(["sh", "-c", script], cwd=tmp_path, on_output=listen).stdout == b"firstlast"
