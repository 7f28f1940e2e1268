"""Deleting files that lie among a user's own, without following a link or leaving one dangling."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def status(path: Path) -> int:
    """Return a path's mode, or 0 if it is not there. Raise OSError if that cannot be told."""
    try:
        return path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return 0


def physical(path: Path) -> str:
    """Return where the name itself lies: links and `..` in its folder are resolved, but it may be a link."""
    return os.path.normpath(os.path.join(os.path.realpath(path.parent), path.name))


class Sweep:
    """Gathers first, so that a folder which cannot be read stops everything before anything is deleted."""

    def __init__(self) -> None:
        self._folders: set[str] = set()
        self._spared: set[str] = set()
        self._noted: set[Path] = set()

    def spare(self, path: Path) -> None:
        """Keep whatever `path` leads to, and each link on the way there."""
        while (name := physical(path)) not in self._spared:
            self._spared.add(name)
            if stat.S_ISLNK(status(path)):
                path = Path(name).parent / path.readlink()

    def note_links(self, path: Path) -> None:
        """Spare what `path` and the folders above it point to, where they are links."""
        for each in (path, *path.parents):
            if each not in self._noted:
                self._noted.add(each)
                if stat.S_ISLNK(status(each)):
                    self.spare(each)

    def tidy(self, folder: Path) -> None:
        """Have `folder` removed if it ends up empty."""
        self.note_links(folder)
        self._folders.add(physical(folder))

    def matching(self, folder: Path, *patterns: str) -> list[str]:
        """Find the regular files that match the patterns.

        Each pattern is for one level down, and the last is for all below. Folders end in "/".
        """
        self.tidy(folder)
        return list(self._below(os.path.realpath(folder), patterns))

    def is_spared(self, file: str) -> bool:
        return file in self._spared

    def remove_emptied_folders(self) -> None:
        for folder in sorted(self._folders - self._spared, reverse=True):
            with suppress(OSError):
                os.rmdir(folder)

    def _below(self, folder: str, patterns: tuple[str, ...]) -> Iterator[str]:
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except (FileNotFoundError, NotADirectoryError):
            return
        for entry in entries:
            if entry.is_symlink():
                self.spare(Path(entry.path))
            elif entry.is_dir() and re.fullmatch(patterns[0], f"{entry.name}/"):
                self._folders.add(entry.path)
                yield from self._below(entry.path, patterns[1:] or patterns)
            elif entry.is_file() and re.fullmatch(patterns[0], entry.name):
                yield entry.path
