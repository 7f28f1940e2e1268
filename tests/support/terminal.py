"""Runs a program on a real pseudo-terminal."""

import os
import pty
import re
import select
import subprocess
import termios
from contextlib import suppress

from support.processes import is_asleep, until

CTRL_C = "\x03"
ESCAPE = r"\x1b\[[?\d;]*[A-Za-z]|\x1b\]8;[^\x1b]*\x1b\\"


class Terminal:
    """A program on a pseudo-terminal that is its controlling one, so that Ctrl-C is a signal."""

    def __init__(self, command, *, env=None, columns=80, stdout=None):
        self.fd, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, columns))
        self.process = subprocess.Popen(
            command,
            stdin=theirs,
            stdout=stdout or theirs,
            stderr=theirs,
            env=os.environ | {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | (env or {}),
            start_new_session=True,
            preexec_fn=lambda: os.close(os.open(os.ttyname(0), os.O_RDWR)),
        )
        os.close(theirs)
        self._bytes = b""

    @property
    def raw(self):
        return self._bytes.decode(errors="replace").replace("\r\n", "\n")

    @property
    def lines(self):
        """What is left to read, once the live view's moves and erasures have been played."""
        lines, row = [""], 0
        for piece in re.split(rf"({ESCAPE}|\n|\r)", self.raw):
            if up := re.fullmatch(r"\x1b\[(\d+)A", piece):
                row -= int(up[1])
                lines[row] = ""
            elif piece == "\n":
                row += 1
                lines[row : row + 1] = [""]
            elif piece == "\x1b[J":
                lines[row:] = [""]
            elif not piece.startswith(("\x1b", "\r")):
                lines[row] += piece
        return "\n".join(lines).rstrip("\n").split("\n")

    @property
    def text(self):
        return "\n".join(self.lines)

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def until(self, pattern):
        while not re.search(pattern, re.sub(ESCAPE, "", self.raw)):
            assert self._read(), f"{pattern!r} never came: {self.text}"
        return self

    def answer(self, question, keys):
        """Type `keys` once the program has asked `question` and is waiting for the reply.

        Python holds a signal that lands just before a read until that read ends, so a Ctrl-C
        that is typed sooner than any person could would hang.
        """
        self.until(re.escape(question))
        until(lambda: is_asleep(self.process.pid))
        self.type(keys)
        return self

    def finish(self):
        while self._read():
            pass
        self.code = self.process.wait(60)
        assert "Traceback" not in self.raw, self.text
        return self

    def _read(self):
        assert select.select([self.fd], [], [], 60)[0], f"it hangs after: {self.text}"
        chunk = b""
        with suppress(OSError):
            chunk = os.read(self.fd, 65536)
        self._bytes += chunk
        return chunk
