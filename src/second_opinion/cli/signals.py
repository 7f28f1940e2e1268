"""Ctrl-C, SIGTERM and SIGHUP."""

import _thread
import signal

from second_opinion.cancel import Cancel
from second_opinion.errors import Interrupted


class Interrupts:
    """Until `defer`, a signal stops the command where it stands. After it, the run winds down and keeps its answers."""

    def __init__(self) -> None:
        self.cancel = Cancel()
        self._deferred = False
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            # Under nohup, SIGHUP stays ignored.
            if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):
                signal.signal(number, self._handle)

    def defer(self) -> None:
        self._deferred = True

    def _handle(self, *_: object) -> None:
        # The code that we interrupted may hold the token's lock.
        _thread.start_new_thread(self.cancel.fire, ())
        if not self._deferred:
            self.defer()
            raise Interrupted("interrupted before anything was sent.")
