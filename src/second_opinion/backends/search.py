"""Searches files for a model's pattern. RE2 takes time in proportion to the text, whatever the pattern."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import re2  # type: ignore[import-untyped]

from second_opinion.cancel import Cancel
from second_opinion.model.call import Files

_SECONDS = 20
_PIECE = 32_768  # bytes searched between two looks at the clock
_AROUND = 200  # bytes of a long line that are shown on each side of a match


def search(files: Files, paths: Sequence[str], pattern: str, cancel: Cancel) -> Iterator[str]:
    """Yield `path:line:text` for each line that matches, and a remark if the search was not the one asked for."""
    options = re2.Options()
    options.log_errors = False
    options.never_nl = True
    options.never_capture = True
    try:
        regex = re2.compile(f"(?m){pattern}".encode(), options)
    except re2.error:
        yield "[That is not an RE2 pattern, so it was searched for as plain text.]"
        options.literal = True
        regex = re2.compile(pattern.encode(), options)
    deadline = time.monotonic() + _SECONDS
    for path in paths:
        first_line = 1
        for piece in _pieces(files.read(path) or ""):
            if cancel.reason or time.monotonic() > deadline:
                yield f"[The search ran out of time at {path}. Narrow the pattern or the path.]"
                return
            for offset, text in _matching_lines(regex, piece):
                yield f"{path}:{first_line + offset}:{text}"
            first_line += piece.count(b"\n")


def _pieces(text: str) -> Iterator[bytes]:
    """Cut a text at line ends. Only a line longer than a piece is cut inside."""
    data = text.encode(errors="replace")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
    start = 0
    while start < len(data):
        end = start + _PIECE
        if end < len(data):
            end = data.rfind(b"\n", start, end) + 1 or end
        yield data[start:end]
        start = end


def _matching_lines(regex: Any, piece: bytes) -> Iterator[tuple[int, str]]:
    """Yield each matching line, after the number of lines that precede it."""
    position = 0
    while position < len(piece) and (match := regex.search(piece, position)):
        at = match.start()
        start = piece.rfind(b"\n", 0, at) + 1
        if start == len(piece):  # an empty match after the last line
            return
        end = piece.find(b"\n", at)
        if end < 0:
            end = len(piece)
        text = piece[max(start, at - _AROUND) : min(end, at + _AROUND)].decode(errors="ignore")
        if at - start > _AROUND or end - at > _AROUND:
            text += " [line cut]"
        yield piece.count(b"\n", 0, start), text
        position = end + 1
