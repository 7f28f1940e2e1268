"""Stores a large record in pieces named by their content, which a run's rounds share."""

import hashlib
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from second_opinion.paths import write_private
from second_opinion.system import disk

FOLDER = "texts"
_LIST = b'{"pieces":["'
_WHOLE_LIMIT = 32 * 1024
_LEAST = 4 * 1024
_MOST = 64 * 1024
_LINE_END = re.compile(rb'\\n|","')  # within a text, and between a hunk's lines


def store(run: Path, data: bytes) -> bytes:
    """Return what a record's own file is to hold: `data` if it is small, or else its pieces' names."""
    if len(data) <= _WHOLE_LIMIT:
        return data
    with suppress(FileExistsError):
        disk.make_private_folder(run / FOLDER)
    names = []
    for piece in _pieces(data):
        name = _name(piece)
        path = run / FOLDER / name
        if not path.exists() or path.read_bytes() != piece:
            write_private(path, piece)
        names.append(name)
    return _LIST + '","'.join(names).encode() + b'"]}'


def load(run: Path, data: bytes) -> bytes:
    """Return the record that a file's `data` stands for. Raise OSError or ValueError if it is damaged."""
    if not data.startswith(_LIST):
        return data
    pieces = []
    for name in re.findall(r"[0-9a-f]{20}", data.decode()):
        pieces.append((run / FOLDER / name).read_bytes())
        if _name(pieces[-1]) != name:
            raise ValueError(f"{name} has been changed")
    return b"".join(pieces)


def _name(piece: bytes) -> str:
    return hashlib.sha256(piece).hexdigest()[:20]


def _pieces(data: bytes) -> Iterator[bytes]:
    """Cut at line ends that the text before them chooses, so that an edit moves few of the cuts."""
    start = 0
    while start < len(data):
        end = start + _MOST
        for match in _LINE_END.finditer(data, start + _LEAST, end):
            if zlib.crc32(data[match.end() - 128 : match.end()]) % 256 == 0:
                end = match.end()
                break
        yield data[start:end]
        start = end
