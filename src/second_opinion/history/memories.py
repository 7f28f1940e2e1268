"""Keeps each change's memory beside the runs: past their pruning, and no longer than its branch."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from second_opinion.cancel import Cancel
from second_opinion.errors import Interrupted
from second_opinion.history import lock
from second_opinion.history.records import decode, encode
from second_opinion.model.memory import Memory, pack, unpack
from second_opinion.model.target import Checkout
from second_opinion.paths import state_folder
from second_opinion.system import disk
from second_opinion.target.branch_life import BranchLife, Moment, local_branches
from second_opinion.target.files import digest
from second_opinion.target.project import Project

_POLL_SECONDS = 0.1
_DAY = 24 * 60 * 60
FILE_NAME = r"(?:[0-9a-f]{16}-){2}[0-9a-f]{16}\.(?:branch|passing|lock)"
PASSING = "~"  # starts the name of a change that belongs to no branch, such as a patch


class _Record(Struct, frozen=True):
    root: bytes
    moment: Moment | None  # None outside git
    run: str
    memory: bytes


def memories_folder() -> Path:
    return state_folder() / "changes"


class KeptMemory:
    """The place of one change's memory. `name` is empty for the work on the branch itself."""

    def __init__(self, project: Project, checkout: Checkout | None, name: str) -> None:
        self._project = project
        self._name = name
        self._branch = checkout.branch if checkout else ""
        self._life = BranchLife(project, checkout) if checkout else None
        self._file = self._file_on(self._branch)
        self._is_left_alone = False
        self.moment = self._life.now if self._life else None

    def includes(self, then: Moment) -> bool:
        """Say whether that moment belongs to this life of the branch."""
        return not self._life or self._life.includes(then)

    def leave_alone(self) -> None:
        """Keep what is stored, whatever `save` is given."""
        self._is_left_alone = True

    def _file_on(self, branch: str) -> Path:
        kind = "passing" if self._name.startswith(PASSING) or not branch else "branch"
        name = _hashed(self._name)
        return memories_folder() / f"{_hashed(self._project.root)}-{_hashed(branch)}-{name}.{kind}"

    def load(self) -> tuple[Memory, str] | None:
        """Return the memory and its latest run, unless it is missing, damaged or another branch's."""
        renamed = self._life.earlier_names() if self._life else []
        for branch in (self._branch, *renamed):
            record = _read(self._file_on(branch))
            if not record:
                continue
            if self._life and not (record.moment and self.includes(record.moment)):
                continue
            if memory := unpack(record.memory):
                return memory, record.run
        return None

    def save(self, memory: Memory, run: str) -> None:
        """Store the memory. Raise OSError if that fails, leaving the last one as it was."""
        if self._is_left_alone:
            return
        record = _Record(os.fsencode(self._project.root), self.moment, run, pack(memory))
        disk.write_whole(self._file, encode(record), private=True)

    @contextmanager
    def alone(self, cancel: Cancel, waiting: Callable[[], None]) -> Iterator[None]:
        """Wait for any other review of this change, and keep the next one waiting while inside."""
        path = self._file.with_suffix(".lock")
        try:
            for folder in (state_folder(), memories_folder()):
                folder.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    disk.make_private_folder(folder)
            with suppress(FileExistsError):
                os.close(disk.create_private(path))
            file = path.open("r+b")
        except OSError:  # then nothing can be stored either, which the result will say
            yield
            return
        with file:
            if lock.is_held(path):
                waiting()
            while lock.is_held(path):
                if cancel.reason:
                    raise Interrupted("interrupted before anything was sent.")
                cancel.wait(_POLL_SECONDS)
            disk.lock(file.fileno(), shared=False)
            try:
                yield
            finally:
                self._leave_no_trace(path)

    def _leave_no_trace(self, lock_file: Path) -> None:
        """Tidy up after a review that was refused before it stored anything."""
        if not self._file.exists():
            with suppress(OSError):
                lock_file.unlink()
                memories_folder().rmdir()
                state_folder().rmdir()

    def forget_ended(self, days: int) -> None:
        """Remove the memories whose branch or worktree is gone, and old ones that have no branch."""
        with suppress(OSError):
            others = [
                file
                for file in memories_folder().iterdir()
                if re.fullmatch(FILE_NAME, file.name)
                and file.suffix != ".lock"
                and file != self._file
            ]
            own = _hashed(self._project.root)
            alive: set[str] = set()
            if self._project.in_git and any(file.name.startswith(own) for file in others):
                alive = {*map(_hashed, (self._branch, *local_branches(self._project)))}
                alive -= {_hashed("")}
            worktrees: dict[str, bool] = {}
            for file in others:
                root, branch, _ = file.stem.split("-")
                if file.suffix == ".passing":
                    ended = time.time() - file.stat().st_mtime > days * _DAY
                elif root == own:
                    ended = branch not in alive and not self._was_renamed(file)
                else:
                    if root not in worktrees:
                        record = _read(file)
                        worktrees[root] = bool(record and os.path.isdir(record.root))
                    ended = not worktrees[root]
                if ended and not lock.is_held(file.with_suffix(".lock")):
                    file.unlink()
                    file.with_suffix(".lock").unlink(missing_ok=True)

    def _was_renamed(self, file: Path) -> bool:
        """Say whether a memory's branch lives on under a name that has no memory of its own yet."""
        record = _read(file)
        if not record or not record.moment:
            return False
        old = os.fsencode(f"Branch: renamed refs/heads/{record.moment.checkout.branch} to ")
        listed = self._project.git.attempt("log", "--walk-reflogs", "--branches", "--format=%gs")
        for line in listed.stdout.splitlines():
            if line.startswith(old):
                new = os.fsdecode(line.removeprefix(old)).removeprefix("refs/heads/")
                return not self._file_on(new).exists()
        return False


def _hashed(name: object) -> str:
    return digest([str(name)])[:16]


def _read(file: Path) -> _Record | None:
    try:
        return decode(file.read_bytes(), _Record)
    except (OSError, ValueError):
        return None
