"""Reading files, and telling text from binary."""

import codecs
import hashlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from second_opinion.masking import mask
from second_opinion.system import disk

KB = 1024
MB = 1024 * KB
FILE_LIMIT = 8 * MB
PATCH_LIMIT = 16 * MB
HEAD_BYTES = 8000  # how far git looks for a NUL

UTF8 = "utf-8-sig"
_CONTROL = bytes(set(range(1, 32)) - set(b"\t\n\r\f\x1b"))
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# A FIFO must not block.
_OPEN = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)


def encoding(data: bytes) -> str:
    """Return the codec that `file_text` reads these bytes with."""
    if data.startswith(UTF16_MARKS):
        return "utf-16"
    if data.isascii() or data.startswith(codecs.BOM_UTF8):
        return UTF8
    try:
        data.decode()
    except UnicodeDecodeError:
        from second_opinion.target.charsets import guess

        return guess(data) or UTF8
    return UTF8


def decode(data: bytes, codec: str = UTF8) -> str:
    """Return a program's output, or text in a known codec, with LF line ends."""
    codec = "utf-16" if data.startswith(UTF16_MARKS) else codec
    # With "replace", different bytes would read the same.
    text = data.decode(codec, "backslashreplace")
    return text.replace("\r\n", "\n") if "\r" in text else text


def file_text(data: bytes, codec: str | None = None) -> str:
    """Return a file's text, in whatever encoding it has. A stray NUL is spelled out, since it would end a string."""
    return decode(data, codec or encoding(data)).replace("\0", "\\x00")


def split_lines(text: str) -> list[str]:
    """Split text into lines as git and editors count them.

    `str.splitlines` also breaks at form feeds and U+2028.
    """
    lines = text.split("\n")
    return lines if lines[-1] else lines[:-1]


def is_binary(data: bytes) -> bool:
    """Say whether bytes are not text. Unlike for git, a stray NUL among lines of text does not make them so."""
    nuls = data.count(b"\0", 0, HEAD_BYTES)
    if not nuls or data.startswith(UTF16_MARKS):
        return False
    head = data[:HEAD_BYTES]
    is_stray = (
        nuls <= max(2, len(head) // 50) and b"\n" in head and not head.startswith(b"\0GITCRYPT")
    )
    return not is_stray or _control_bytes(head) > len(head) // 500


def is_mostly_text(data: bytes) -> bool:
    """Say whether bytes would read as text without their NULs."""
    head = data[:HEAD_BYTES].replace(b"\0", b"")
    return (_control_bytes(head) + head.decode(errors="replace").count("\ufffd")) * 50 < len(head)


def _control_bytes(data: bytes) -> int:
    return len(data) - len(data.translate(None, _CONTROL))


def native(path: str) -> str:
    """Spell a path as Python lists it from disk, where the locale's encoding lacks some of its letters."""
    if path.isascii():
        return path
    try:
        os.fsencode(path)
    except UnicodeEncodeError:
        return os.fsdecode(path.encode(errors="surrogateescape"))
    return path


def safe_path_text(path: str) -> str:
    """Return a path as it is sent and stored: valid Unicode, with no key in it."""
    return mask(os.fsencode(native(path)).decode(errors="backslashreplace"))


def size_label(size: int) -> str:
    return f"{size / MB:.4g} MB" if size >= MB else f"{size / KB:.4g} KB"


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogateescape")).hexdigest()


def read_regular(
    path: str | Path, limit: int, *, follow: bool = False
) -> tuple[bytes, os.stat_result]:
    """Read a regular file, or only its head if it is larger than `limit`. Raise OSError for anything else."""
    if not (follow or _NO_FOLLOW) and disk.is_link(path):  # Windows has no such flag
        raise OSError(0, "it is a link")
    descriptor = os.open(path, _OPEN if follow else _OPEN | _NO_FOLLOW)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(
                0, "it is a folder" if stat.S_ISDIR(status.st_mode) else "it is not a regular file"
            )
        return os.read(
            descriptor, status.st_size if status.st_size <= limit else HEAD_BYTES
        ), status
    finally:
        os.close(descriptor)


class Disk:
    """Paths under one folder, reached without passing through a symbolic link."""

    def __init__(self, root: Path) -> None:
        self._root = os.path.join(root, "")
        self._direct = {"": True}

    def locate(self, path: str) -> str:
        path = native(path)
        if not self._is_direct(path.rpartition("/")[0]):
            raise FileNotFoundError(path)
        return disk.long_path(self._root + path)

    def _is_direct(self, folder: str) -> bool:
        if folder not in self._direct:
            above = folder.rpartition("/")[0]
            self._direct[folder] = self._is_direct(above) and not disk.is_link(
                disk.long_path(self._root + folder)
            )
        return self._direct[folder]
