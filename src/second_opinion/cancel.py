"""One token that ends process groups, HTTP reads and waits, on request or at a deadline."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

Reason = Literal["cancelled", "timeout"]


class Cancel:
    """Fires once, from any thread. `reason` is None until then."""

    def __init__(self) -> None:
        self.reason: Reason | None = None
        self._fired = threading.Event()
        self._lock = threading.RLock()
        self._callbacks: dict[object, Callable[[], object]] = {}

    def fire(self, reason: Reason = "cancelled") -> None:
        with self._lock:
            if self.reason:
                return
            self.reason = reason
            self._fired.set()
            for callback in list(self._callbacks.values()):
                callback()

    def wait(self, seconds: float | None = None) -> bool:
        """Sleep until the token fires or the time is up, and say whether it fired."""
        return self._fired.wait(seconds)

    @contextmanager
    def calling(self, callback: Callable[[], object]) -> Iterator[None]:
        """Run `callback` if the token has fired or fires inside the block. It must be quick and must not raise."""
        key = object()
        with self._lock:
            if self.reason:
                callback()
            self._callbacks[key] = callback
        try:
            yield
        finally:
            with self._lock:
                del self._callbacks[key]

    @contextmanager
    def within(self, seconds: float | None) -> Iterator["Cancel"]:
        """Yield a token that fires with this one, or with "timeout" after `seconds`.

        Firing it leaves this one alone.
        """
        child = Cancel()
        timer = threading.Timer(min(seconds or 0, threading.TIMEOUT_MAX), child.fire, ["timeout"])
        timer.daemon = True
        if seconds is not None:
            timer.start()
        try:
            with self.calling(lambda: child.fire(self.reason or "cancelled")):
                yield child
        finally:
            timer.cancel()
