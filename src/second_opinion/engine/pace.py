"""Waiting for a provider: when a model's calls may start, and when one of them stops trying."""

import random
import threading
import time
from collections.abc import Callable

from second_opinion.cancel import Cancel
from second_opinion.model.call import CallError

FAULT_SECONDS = 60.0  # of waiting for a server that fails, or cannot be reached
FALLBACK_SECONDS = 90.0  # of waiting for a busy provider, when a fallback could answer
_COSTLY_TRIES = 3
_SLOW_SECONDS = 10.0  # a try that takes this long to fail may have been paid for
_LEAST_WAIT = 0.1
_LONGEST_BACKOFF = 30.0
# A wait is this share of those before it, so a recovery is noticed at most that much too late.
_BACKOFF = 0.15
_JITTER = 0.05


class Pace:
    """The calls to one model. A refusal holds back all of them, and the oldest then goes first."""

    def __init__(self) -> None:
        self.waited = 0.0  # since the last answer
        self.refusal: CallError | None = None
        self._changed = threading.Condition()
        self._queue: list[float] = []  # when each waiting call began
        self._opens = 0.0
        self._next_start = 0.0
        self._gap = 0.0

    def delay_after(self, error: CallError) -> float:
        backoff = min(self.waited * _BACKOFF, _LONGEST_BACKOFF)
        return max(error.retry_after or 0, backoff, _LEAST_WAIT) * random.uniform(1, 1 + _JITTER)

    def hold(self, error: CallError, seconds: float) -> bool:
        """Start no call for that long. Say whether that is news, or an echo of the last refusal."""
        with self._changed:
            now = time.monotonic()
            added = max(now + seconds - max(self._opens, now), 0)
            self._opens = max(self._opens, now + seconds)
            self.waited += added
            self.refusal = error
            # The first call's refusal has time to arrive before the second starts.
            self._gap = min(seconds / 16, 1.0)
            return added > seconds / 2

    def answered(self) -> None:
        with self._changed:
            self.waited = 0.0

    def take_turn(self, began: float, deadline: float, cancel: Cancel) -> bool:
        """Wait until the call that `began` then may start. Say whether that came in time."""
        with cancel.calling(self._wake), self._changed:
            self._queue.append(began)
            try:
                while not cancel.reason and self._opens < deadline:
                    now = time.monotonic()
                    left = max(self._opens, self._next_start) - now
                    if left <= 0 and began == min(self._queue):
                        self._next_start = now + self._gap
                        self._gap /= 2
                        return True
                    self._changed.wait(left if left > 0 else None)
                return False
            finally:
                self._queue.remove(began)
                self._changed.notify_all()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()


class Patience:
    """One call's waiting, which ends after `seconds` at the latest."""

    def __init__(
        self,
        pace: Pace,
        cancel: Cancel,
        *,
        seconds: float,
        has_fallback: bool,
        is_program: bool,
        announce: Callable[[str, float], None],
    ) -> None:
        self._pace = pace
        self._cancel = cancel
        self._has_fallback = has_fallback
        self._is_program = is_program
        self._announce = announce
        self._began = self._tried = time.monotonic()
        self._deadline = self._began + seconds
        self._waited_for_faults = 0.0
        self._costly_tries = 0
        self._has_given_up = False

    def first_turn(self) -> None:
        """Wait for what the model's other calls were told to. Raise their refusal if it lasts too long."""
        if not self._take_turn() and not self._cancel.reason and (refusal := self._pace.refusal):
            raise CallError(refusal.kind, str(refusal), fix=refusal.fix or _advice(refusal))

    def wait_out(self, error: CallError) -> bool:
        """Wait after a failure, and say whether to try again."""
        if error.retry_after is None or self._has_given_up:
            return False
        delay = self._pace.delay_after(error)
        is_slow = self._is_program or time.monotonic() - self._tried > _SLOW_SECONDS
        if error.kind != "quota" and (is_slow or error.usage.output_tokens):
            self._costly_tries += 1
        if self._is_worth_waiting(error, delay):
            if self._pace.hold(error, delay):
                cause = "limited or busy" if error.kind == "quota" else "failing"
                self._announce(f"the provider is {cause}", delay)
            if error.kind != "quota":
                self._waited_for_faults += delay
            if self._take_turn():
                return True
        self._has_given_up = True
        error.fix = error.fix or _advice(error)
        return False

    def _is_worth_waiting(self, error: CallError, delay: float) -> bool:
        if time.monotonic() + delay >= self._deadline:
            return False
        if error.kind == "quota":
            return not self._has_fallback or self._pace.waited < FALLBACK_SECONDS
        waited = max(self._pace.waited, self._waited_for_faults)
        return waited < FAULT_SECONDS and self._costly_tries < _COSTLY_TRIES

    def _take_turn(self) -> bool:
        in_time = self._pace.take_turn(self._began, self._deadline, self._cancel)
        self._tried = time.monotonic()
        return in_time


def _advice(error: CallError) -> str:
    if error.kind == "quota":
        return "Run it again later, or raise --timeout to wait longer."
    return "Run it again once the provider has recovered."
