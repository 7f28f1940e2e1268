"""Runs Linux's git for git.c, and translates paths both ways. conda-forge has no git for Windows."""

import os
import re
import socket
import socketserver
import struct
import subprocess
from contextlib import suppress

PORT = 9418


class GitRelay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, drives):
        """`drives` maps each letter to its folder, with the folder that holds the others last."""
        super().__init__(("127.0.0.1", PORT), _Handler)
        self.drives = {
            letter: str(folder.resolve()).rstrip("/") for letter, folder in drives.items()
        }

    def to_linux(self, word):
        if word.lower() == "nul" or word.lower().endswith("=nul"):
            return word[:-3] + os.devnull
        if match := re.fullmatch(r"([\w.-]+=|)([A-Za-z]):([\\/].*)", word):
            return match[1] + self.drives[match[2].upper()] + match[3].replace("\\", "/")
        return word

    def to_windows(self, line):
        for letter, folder in self.drives.items():
            if line.startswith(os.fsencode(f"{folder}/")):
                return f"{letter}:".encode() + line.removeprefix(os.fsencode(folder))
        return line


class _Handler(socketserver.BaseRequestHandler):
    def number(self):
        return struct.unpack("<i", self.request.recv(4, socket.MSG_WAITALL))[0]

    def text(self):
        size = self.number()
        return self.request.recv(size, socket.MSG_WAITALL).decode("utf-16-le") if size else ""

    def handle(self):
        to_linux = self.server.to_linux
        folder = to_linux(self.text())
        variables = (entry.partition("=") for entry in self.text().split("\0"))
        env = {
            name: to_linux(value)
            for name, _, value in variables
            if name.startswith(("GIT_", "LC_", "HOME"))
        }
        _, *args = [to_linux(self.text()) for _ in range(self.number())]
        done = subprocess.run(
            ["git", *args],
            cwd=folder,
            env=env | {"PATH": os.defpath},
            stdin=self.request,
            capture_output=True,
        )
        printed = done.stdout
        if "rev-parse" in args:
            printed = b"\n".join(map(self.server.to_windows, printed.split(b"\n")))
        blocks = b"".join(struct.pack("<i", len(block)) + block for block in (printed, done.stderr))
        with suppress(ConnectionError):  # git.exe may have been ended
            self.request.sendall(blocks + struct.pack("<i", done.returncode))
            while self.request.recv(65536):  # to close with input unread would reset the connection
                pass
