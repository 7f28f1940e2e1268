"""The host's two streams, in a worker, so that runs outlive the host.

A host kills its servers when it exits. To the worker that is the end of its input, after which it finishes its runs.
"""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import TextIO, cast

from second_opinion.system import console
from second_opinion.worker import Worker


class _Requests(io.TextIOBase):
    """Lines from a descriptor. A read of the descriptor itself could not be ended from outside."""

    def __init__(self, descriptor: int) -> None:
        self._lines: SimpleQueue[str] = SimpleQueue()
        threading.Thread(target=self._collect, args=[descriptor], daemon=True).start()

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return self._lines.get()

    def end(self) -> None:
        self._lines.put("")

    def _collect(self, descriptor: int) -> None:
        with suppress(OSError), open(descriptor, encoding="utf-8", errors="replace") as stream:
            for line in stream:
                self._lines.put(line)
        self.end()


@contextmanager
def wire() -> Iterator[tuple[TextIO, TextIO]]:
    """Yield the protocol's input and output, and keep all else from them. Leaving parts from the host."""
    requests = _Requests(os.dup(0))
    responses = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    console.silence(0, 1)
    console.leave()
    worker = Worker(on_stop=requests.end)
    try:
        yield cast(TextIO, requests), responses
    finally:
        with suppress(OSError):  # the host has gone
            responses.close()
    worker.part()
