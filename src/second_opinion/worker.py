"""Runs this command again in a worker: a new process that can outlive its caller.

The worker has the caller's own streams, so it reads input, asks and reports errors as the caller
would. The process that the caller started only waits, until the worker parts from it or ends.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from second_opinion import process
from second_opinion.system import console, inherit

_VARIABLE = "SECOND_OPINION_WORKER"


class Worker:
    """This process, as a worker.

    Once the caller is interrupted or killed, another thread calls `on_stop` until the worker parts.
    """

    def __init__(self, on_stop: Callable[[], None]) -> None:
        # Taken out, so that no program that we start takes itself for a worker.
        lifeline, self._parting = map(inherit.adopt, os.environ.pop(_VARIABLE).split())
        self._has_parted = False

        def watch() -> None:
            os.read(lifeline, 1)
            # Again and again, since a signal that comes just before a read does not end that read.
            while not self._has_parted:
                on_stop()
                time.sleep(0.2)

        threading.Thread(target=watch, daemon=True).start()

    def part(self, farewell: str = "") -> None:
        """Print `farewell`, give up the caller's streams, and let its process exit with 0."""
        self._has_parted = True  # first, since a caller that has its answer may kill that process
        with suppress(BrokenPipeError):
            console.write(1, farewell)
        console.silence(0, 1, 2)
        console.leave()
        with suppress(OSError):  # it has been killed
            os.write(self._parting, b"\n")


def is_worker() -> bool:
    return _VARIABLE in os.environ


def hand_over() -> None:
    """Return at once in a worker. Elsewhere start one, wait for it, and exit."""
    if is_worker():
        return
    console.open_missing_streams()
    lifeline, held = os.pipe()
    parted, parting = os.pipe()
    shared = (lifeline, parting)

    def ask_to_stop(*_: object) -> None:
        with suppress(OSError):  # it has just ended
            os.write(held, b"\n")

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, ask_to_stop)
    options = ["-P", "-X", f"utf8={sys.flags.utf8_mode}"]
    worker = process.start_python(
        [*options, "-m", "second_opinion", *sys.argv[1:]],
        env={**os.environ, _VARIABLE: " ".join(str(inherit.offer(each)) for each in shared)},
        descriptors=shared,
    )
    for descriptor in shared:
        os.close(descriptor)
    code = 0 if os.read(parted, 1) else worker.wait()
    os._exit(code if code >= 0 else 128 - code)  # as a shell reports a signal
