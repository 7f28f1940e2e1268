"""Decides which changed files are generated, vendored or minified, and so are listed and not sent."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from second_opinion.model.team import TEAM_FILE
from second_opinion.target.attributes import Attributes
from second_opinion.target.files import KB

GENERATED = "generated"
VENDORED = "vendored"
MINIFIED = "minified"
REASONS = (GENERATED, VENDORED, MINIFIED)

_MARKS = {"linguist-generated": GENERATED, "linguist-vendored": VENDORED}
_RULE_FILES = (".gitattributes", TEAM_FILE)
_MINIFIED_NAME = re.compile(r"[.-]min\.(?:[cm]?js|css)\Z|\.(?:[cm]?js|css)\.map\Z", re.I)
_MINIFIABLE_NAME = re.compile(r"\.(?:[cm]?js|css)\Z", re.I)
_LEAST_MINIFIED = 2 * KB  # anything smaller costs next to nothing to review
_LONG_LINE = 110


class Version(NamedTuple):
    path: str
    data: bytes


class FileChange(NamedTuple):
    old: Version | None
    new: Version | None


def marked(path: str, sources: Sequence[Attributes]) -> str:
    """Return what every source marks a path as, if they all do. A mark that is new counts for nothing."""
    reasons = [_mark(source.get(path, {})) for source in sources]
    if not reasons or not all(reasons) or path.rpartition("/")[2] in _RULE_FILES:
        return ""
    return reasons[0]


def reasons_for(
    edits: Sequence[FileChange], sources: Sequence[Attributes]
) -> list[tuple[str, str]]:
    """Say why each edit's old and new version are bulk, if so.

    A new version is bulk only if it did not come from ordinary code. It counts as minified only if
    its old version was, since anybody can write a long line and choose its name.
    """
    before = [_reason(edit.old, sources, existed=True) if edit.old else "" for edit in edits]
    removed = [
        edit.old
        for edit, was in zip(edits, before, strict=True)
        if edit.old and not edit.new and not was
    ]
    removed_code = _Removed(removed)
    found = []
    for (old, new), was in zip(edits, before, strict=True):
        now = ""
        if new and old and was:
            now = marked(new.path, sources)
            if not now and was == MINIFIED:
                now = _reason(new, sources, existed=old.path == new.path)
        elif new and not old and (reason := marked(new.path, sources)):
            now = "" if removed_code.moved_to(new) else reason
        found.append((was, now))
    return found


class _Removed:
    """The ordinary files that a change deletes. Git does not see every move as a rename."""

    def __init__(self, versions: Sequence[Version]) -> None:
        self._names = {_stem(version.path) for version in versions}
        self._lines = {line for version in versions for line in _lines(version.data)}

    def moved_to(self, new: Version) -> bool:
        if not self._names:
            return False
        lines = _lines(new.data)
        return _stem(new.path) in self._names or 2 * len(lines & self._lines) > len(lines)


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def _lines(data: bytes) -> set[bytes]:
    return {line.strip() for line in data.split(b"\n")} - {b""}


def _mark(values: Mapping[str, str]) -> str:
    for name, reason in _MARKS.items():
        if values.get(name) in ("set", "true"):
            return reason
    return ""


def _reason(version: Version, sources: Sequence[Attributes], *, existed: bool) -> str:
    if reason := marked(version.path, sources):
        return reason
    name = _MINIFIED_NAME.search(version.path) or (
        existed and _MINIFIABLE_NAME.search(version.path)
    )
    return MINIFIED if name and _is_minified(version.data) else ""


def _is_minified(data: bytes) -> bool:
    """Say whether long lines hold nearly all the bytes, with next to no hand-written lines beside them."""
    if len(data) < _LEAST_MINIFIED:
        return False
    lines = data.split(b"\n")
    long = [line for line in lines if len(line) > _LONG_LINE]
    indented = sum(bool(re.match(rb"[ \t]+[^\s*]", line)) for line in lines)
    return sum(map(len, long)) >= 0.9 * len(data) and indented <= len(data) // (20 * KB)
