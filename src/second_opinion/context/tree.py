"""A revision's files as seats may see them."""

import os
import stat
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from second_opinion.context import attributes, rules
from second_opinion.context.comparison import EXECUTABLE, REGULAR
from second_opinion.context.files import (
    FILE_LIMIT,
    MB,
    Disk,
    Stamp,
    decode,
    encoding,
    is_binary,
    read_regular,
    size_label,
    stamp,
)
from second_opinion.context.git import fields
from second_opinion.context.project import Project
from second_opinion.errors import InputError, Interrupted
from second_opinion.masking import mask
from second_opinion.model.target import Revision

COUNT_LIMIT = 200_000
SIZE_LIMIT = 1024 * MB
_SINGLE_READS = 8  # after this many git calls for one file each, neighbours are fetched along with it
_NEIGHBOURS = 100
_NEIGHBOUR_BYTES = 64 * MB
_SMALLER = "Add --no-repo to send only the change and what you attach."


class Entry(Struct, frozen=True):
    blob: str = ""  # empty for a file on disk
    executable: bool = False  # of a blob


class File(Struct, frozen=True):
    path: str
    data: bytes  # not masked; only the head of a file past FILE_LIMIT
    size: int
    executable: bool
    stamp: Stamp | None = None  # of a file on disk

    @property
    def text(self) -> str | None:
        return None if self.size > FILE_LIMIT or is_binary(self.data) else mask(decode(self.data))


class Tree:
    def __init__(self, project: Project, revision: Revision) -> None:
        self.project, self.revision = project, revision
        self.named: set[str] = set()  # what `list_now` gave when the tree was first listed
        self._disk = Disk(Path(revision.root))
        self._lock = threading.RLock()
        self._entries: dict[str, Entry] | None = None
        self._texts: dict[str, str | None] = {}
        self._fetched: dict[str, File] = {}
        self._fetches = 0
        self._room = _NEIGHBOUR_BYTES

    def read(self, path: str) -> str | None:
        """The masked text, or None for anything that a snapshot leaves out."""
        with self._lock:
            if path not in self._texts:
                if path not in self._fetched and self.admits(path):
                    for file in self._load(self._to_read(path)):
                        self._fetched[file.path] = file
                        self._room -= len(file.data)
                found = self._fetched.pop(path, None)
                self._texts[path] = found.text if found else None
            return self._texts[path]

    def paths(self) -> Sequence[str]:
        """Sorted. Files are not opened for this, so `read` may yet find one binary, too large or gone."""
        return list(self._listed())

    def admits(self, path: str) -> bool:
        return rules.stays_inside(path) and not rules.steers_agents(path) and not self.project.withheld(path)

    def files(self, without: Collection[str] = ()) -> Iterator[File]:
        """Every file, a few at a time in memory. Refuses a tree past SIZE_LIMIT before reading any."""
        entries = {path: entry for path, entry in self._listed().items() if path not in without}
        blobs = [entry.blob for entry in entries.values() if entry.blob]
        sizes = self.project.git.sizes(blobs) if blobs else {}
        total = 0
        for path, entry in entries.items():
            with suppress(OSError):
                size = sizes.get(entry.blob, 0) if entry.blob else os.lstat(self._disk.locate(path)).st_size
                total += size if size <= FILE_LIMIT and not rules.has_binary_name(path) else 0
        if total > SIZE_LIMIT:
            raise InputError(
                f"this project holds {size_label(total)} of text and a snapshot's limit is {size_label(SIZE_LIMIT)}. "
                + _SMALLER
            )
        return self._load(entries, sizes)

    def export(self, folder: Path) -> None:
        """Write a copy to run scripts in: binary files, executable bits and line ends are kept; keys are masked."""
        for file in self.files():
            if file.size <= FILE_LIMIT:
                place = folder / file.path
                place.parent.mkdir(parents=True, exist_ok=True)
                place.write_bytes(_masked_bytes(file.data))
                place.chmod(0o755 if file.executable else 0o644)

    def list_now(self) -> dict[str, Entry]:
        """The files that pass the rules on names, as they are at this moment."""
        kind, entries = self.revision.kind, {}
        if kind == "folder":
            return dict.fromkeys(self._walk(), Entry())
        git = self.project.git
        if kind == "commit":
            for line in fields(git("ls-tree", "-r", "-z", self.revision.commit)):
                details, _, path = line.partition("\t")
                mode, _, blob = details.split(" ")
                if mode in (REGULAR, EXECUTABLE):
                    entries[path] = Entry(blob, mode == EXECUTABLE)
        else:
            others = ("--others", "--exclude-standard") if kind == "worktree" else ()
            for line in fields(git("ls-files", "-z", "-v", "--stage", *others)):
                if line[0] == "?":
                    entries[line[2:]] = Entry()
                    continue
                details, _, path = line.partition("\t")
                tag, mode, blob, _ = details.split(" ")
                # Git ignores the disk for skip-worktree and assume-unchanged files, where people keep local secrets.
                if kind == "worktree" and tag in "HM" and mode in (REGULAR, EXECUTABLE):
                    entries[path] = Entry()
                elif mode in (REGULAR, EXECUTABLE):
                    entries[path] = Entry(blob, mode == EXECUTABLE)
        _check_count(len(entries))
        return {path: entries[path] for path in sorted(entries) if self.admits(path)}

    def _listed(self) -> dict[str, Entry]:
        with self._lock:
            if self._entries is None:
                entries = self.list_now()
                self.named = set(entries)
                sources = {"commit": [self.revision.commit], "index": ["HEAD", attributes.INDEX], "worktree": ["HEAD"]}
                if self.revision.kind in sources:
                    for path in attributes.filtered(self.project, entries, sources[self.revision.kind]):
                        del entries[path]
                self._entries = entries
            return self._entries

    def _walk(self) -> list[str]:
        found: list[str] = []
        for folder, folders, names in os.walk(self.revision.root):
            prefix = f"{Path(folder).relative_to(self.revision.root).as_posix()}/".removeprefix("./")
            folders[:] = [name for name in folders if self.admits(f"{prefix}{name}/file")]
            found += [prefix + name for name in names if self.admits(prefix + name)]
            _check_count(len(found))
        return sorted(found)

    def _to_read(self, path: str) -> dict[str, Entry]:
        if self.revision.kind == "folder":
            return {path: Entry()}
        entries = self._listed()
        if path not in entries:
            return {}
        self._fetches += bool(entries[path].blob)
        if not entries[path].blob or self._fetches <= _SINGLE_READS or self._room < 0:
            return {path: entries[path]}
        paths = self.paths()
        start = paths.index(path) // _NEIGHBOURS * _NEIGHBOURS
        return {near: entries[near] for near in paths[start : start + _NEIGHBOURS]}

    def _load(self, entries: dict[str, Entry], sizes: dict[str, int] | None = None) -> Iterator[File]:
        by_blob: dict[str, list[str]] = {}
        for path, entry in entries.items():
            if self.project.cancel.reason:
                raise Interrupted("interrupted")
            if entry.blob:
                by_blob.setdefault(entry.blob, []).append(path)
                continue
            try:
                data, status = read_regular(self._disk.locate(path), FILE_LIMIT)
            except (OSError, ValueError):  # deleted, a link, or a special file
                continue
            yield File(path, data, status.st_size, bool(status.st_mode & stat.S_IXUSR), stamp(status))
        for blob, size, data in self.project.git.blobs(list(by_blob), sizes) if by_blob else ():
            for path in by_blob[blob]:
                yield File(path, data, size, entries[path].executable)


def _check_count(count: int) -> None:
    if count > COUNT_LIMIT:
        raise InputError(f"this project has over {COUNT_LIMIT:,} files, which is a snapshot's limit. {_SMALLER}")


def _masked_bytes(data: bytes) -> bytes:
    if is_binary(data):
        return data
    codec = "utf-16" if encoding(data) == "utf-16" else "latin-1"  # Latin-1 gives every byte back as it was
    text = data.decode(codec, "replace")
    return data if (masked := mask(text)) == text else masked.encode(codec)
