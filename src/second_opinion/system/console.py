"""Terminals, and writing to whatever a standard stream leads to."""

import errno
import os
import signal
import sys
import threading


def is_terminal(descriptor: int) -> bool:
    if sys.platform == "win32":
        from second_opinion.system import windows

        return windows.is_console(descriptor)  # there `isatty` is true of NUL too
    return os.isatty(descriptor)


def write(descriptor: int, text: str) -> None:
    """Write UTF-8, unbuffered, so that nothing is left to fail at exit. Raises BrokenPipeError if the reader left."""
    if sys.platform == "win32":
        from second_opinion.system import windows

        windows.allow_escapes(descriptor)
    rest = memoryview(text.encode(errors="replace"))
    # For a Windows console, `open` gives an object that decodes UTF-8. `os.write` would use the code page.
    with open(descriptor, "wb", buffering=0, closefd=False) as stream:
        try:
            while rest:
                rest = rest[stream.write(rest) :]
        except OSError as error:
            if sys.platform == "win32" and error.errno == errno.EINVAL:
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
            raise


def open_missing_streams() -> None:
    """Give each closed standard stream the null device, so that no other file takes its number."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def silence(*descriptors: int) -> None:
    """Point standard streams at the null device."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in descriptors:
        os.dup2(nowhere, descriptor)
    os.close(nowhere)


def leave() -> None:
    """Get out of reach of a Windows console's Ctrl-C, and of its closing. Elsewhere a new session does that."""
    if sys.platform == "win32":
        from second_opinion.system import windows

        windows.leave_console()


def interrupt_main_thread() -> None:
    """Act as if Ctrl-C was pressed."""
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:  # only a signal to that very thread ends its read of a prompt's answer
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
