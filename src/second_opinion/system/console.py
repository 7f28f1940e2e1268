"""Terminals, and writing to whatever a standard stream leads to."""

import errno
import os
import sys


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
