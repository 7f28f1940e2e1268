"""Lets runs outlive the host.

A host kills its servers when it exits. So the process that it started only passes bytes to and from a child in a
session of its own. To that child, the host's end is the end of its input, after which it finishes its runs and exits.
"""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn, TextIO

_CHUNK = 65536


@contextmanager
def wire() -> Iterator[tuple[TextIO, TextIO]]:
    """Yield the protocol's input and output, and keep all else from stdout.

    Enter it before any thread starts.
    """
    if sys.platform == "win32":
        sys.stdin.reconfigure(encoding="utf-8", errors="replace")
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
        yield sys.stdin, sys.stdout
        return
    near, far = socket.socketpair()
    if os.fork():
        far.close()
        _relay(near)
    near.close()
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    try:
        yield (
            far.makefile("r", encoding="utf-8", errors="replace"),
            far.makefile("w", encoding="utf-8"),
        )
    finally:
        with suppress(OSError):
            far.shutdown(socket.SHUT_RDWR)
    os.dup2(nowhere, 2)  # a host may wait for this pipe to close


def _relay(server: socket.socket) -> NoReturn:
    closed = threading.Event()

    def pass_requests() -> None:
        with suppress(OSError):
            while chunk := os.read(0, _CHUNK):
                server.sendall(chunk)
            closed.set()
            server.shutdown(socket.SHUT_WR)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=pass_requests, daemon=True).start()
    with suppress(OSError):
        while chunk := server.recv(_CHUNK):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
    os._exit(0 if closed.is_set() else 1)
