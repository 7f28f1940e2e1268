"""Answers one question from `so` on a pseudo-terminal."""

import os
import pty
import select
import signal
import subprocess
from contextlib import suppress

from support.so import SO

CTRL_C = "\x03"


def on_terminal(*args, prompt, reply):
    """The exit code, and all that was printed."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen([*SO, *args], stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    screen, asked = b"", False
    try:
        with suppress(OSError):  # how Linux ends a terminal's output
            while select.select([ours], [], [], 60)[0] and (chunk := os.read(ours, 65536)):
                screen += chunk
                if not asked and (asked := prompt.encode() in screen):
                    process.send_signal(signal.SIGINT) if reply == CTRL_C else os.write(
                        ours, f"{reply}\n".encode()
                    )
        assert asked, screen.decode()
        assert b"Traceback" not in screen, screen.decode()
        return process.wait(10), screen.decode()
    finally:
        process.kill()
        os.close(ours)
