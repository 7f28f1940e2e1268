"""Reading files, and telling text from binary."""

import codecs
import hashlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from second_opinion.errors import InputError
from second_opinion.masking import mask
from second_opinion.model.target import Document

KB = 1024
MB = 1024 * KB
FILE_LIMIT = 8 * MB
PATCH_LIMIT = 16 * MB
HEAD_BYTES = 8000  # how far git looks for a NUL

_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_OPEN = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)  # a FIFO must not block
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)

Stamp = tuple[int, int, int, int, int]


def encoding(data: bytes) -> str:
    return "utf-16" if data.startswith(_UTF16) else "utf-8-sig"


def decode(data: bytes) -> str:
    text = data.decode(encoding(data), "backslashreplace")  # with "replace", different bytes would read the same
    return text.replace("\r\n", "\n") if "\r" in text else text


def split_lines(text: str) -> list[str]:
    """Lines as git and editors count them: `str.splitlines` also breaks at form feeds and U+2028."""
    lines = text.split("\n")
    return lines if lines[-1] else lines[:-1]


def is_binary(data: bytes) -> bool:
    return data.find(b"\0", 0, HEAD_BYTES) >= 0 and not data.startswith(_UTF16)


def shown(path: str) -> str:
    """A path as it is sent and stored: valid Unicode, with no key in it."""
    return mask(os.fsencode(path).decode(errors="backslashreplace"))


def size_label(size: int) -> str:
    return f"{size / MB:.4g} MB" if size >= MB else f"{size / KB:.4g} KB"


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogateescape")).hexdigest()


def stamp(status: os.stat_result) -> Stamp:
    """What any write changes. Unlike the modification time, ctime cannot be set back."""
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def read_regular(path: str | Path, limit: int, *, follow: bool = False) -> tuple[bytes, os.stat_result]:
    """A regular file's bytes, or only its head if it is larger than `limit`. Raises OSError for anything else."""
    descriptor = os.open(path, _OPEN if follow else _OPEN | _NO_FOLLOW)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "it is a folder" if stat.S_ISDIR(status.st_mode) else "it is not a regular file")
        return os.read(descriptor, status.st_size if status.st_size <= limit else HEAD_BYTES), status
    finally:
        os.close(descriptor)


def read_text(path: str, cwd: Path, limit: int = MB) -> str:
    """The unmasked text of a file that the user named."""
    try:
        data, status = read_regular(cwd / os.path.expanduser(path), limit, follow=True)
    except OSError as error:
        raise InputError(f"cannot read {shown(path)}: {error.strerror}. Name a text file that you can read.") from None
    if status.st_size > limit:
        raise InputError(
            f"{shown(path)} is too large: its size is {size_label(status.st_size)} and the limit is "
            f"{size_label(limit)}. Attach only the part that matters."
        )
    if is_binary(data):
        raise InputError(f"{shown(path)} is a binary file. Export it as text and attach that.")
    return decode(data)


def read_document(path: str, cwd: Path, limit: int = MB) -> Document:
    return Document(shown(path), mask(read_text(path, cwd, limit)))


class Disk:
    """Paths under one folder, reached without passing through a symbolic link."""

    def __init__(self, root: Path) -> None:
        self._root = os.path.join(root, "")
        self._direct = {"": True}

    def locate(self, path: str) -> str:
        if not self._is_direct(path.rpartition("/")[0]):
            raise FileNotFoundError(path)
        return self._root + path

    def _is_direct(self, folder: str) -> bool:
        if folder not in self._direct:
            above = folder.rpartition("/")[0]
            self._direct[folder] = self._is_direct(above) and not os.path.islink(self._root + folder)
        return self._direct[folder]
