"""The standard streams."""

import os
import stat
import sys
from contextlib import suppress
from typing import TextIO

from second_opinion.errors import InputError
from second_opinion.system import console
from second_opinion.text.escaping import printable


def write(text: str) -> None:
    """Write to stdout, as UTF-8. A reader that has gone does not change the exit code."""
    with suppress(BrokenPipeError):
        _write(sys.stdout, text)


def warn(message: str) -> None:
    with suppress(OSError):
        _write(sys.stderr, f"so: {printable(message)}\n")


def is_terminal(stream: TextIO | None) -> bool:
    return bool(stream and stream.isatty() and console.is_terminal(stream.fileno()))


def read_stdin(limit: int) -> bytes | None:
    """Return what was piped or redirected in, or None if stdin is a terminal, a device or closed."""
    if not sys.stdin or stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode):
        return None
    data = sys.stdin.buffer.read(limit + 1)
    if len(data) > limit:
        raise InputError(
            f"the size of stdin is over the limit of {limit // 1024**2} MB. Send less."
        )
    return data


def file_or_stdin(name: str | None, limit: int) -> str | bytes | None:
    """Resolve a flag that takes `FILE|-`: the file's name, or what stdin holds."""
    if name != "-":
        return name
    if data := read_stdin(limit):
        return data
    raise InputError(
        "`-` asks for stdin, but nothing was piped in. Pipe something, or name a file."
    )


def stdin_is_file() -> bool:
    status = os.fstat(sys.stdin.fileno()) if sys.stdin else None
    return bool(status and stat.S_ISREG(status.st_mode) and status.st_size)


def _write(stream: TextIO | None, text: str) -> None:
    if stream:
        console.write(stream.fileno(), text)
