"""Reads and writes the project's files: never through a link, and all of them or none."""

import os
import re
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from second_opinion.errors import InputError
from second_opinion.fixing.model import Refused
from second_opinion.system.disk import can_name, replace
from second_opinion.target.files import FILE_LIMIT, native, read_regular, size_label
from second_opinion.target.project import Project

# Some file systems read each of these as `.git`.
_GIT = re.compile(r"(?i)(\.git|git~1)[. ]*")


class Content(NamedTuple):
    data: bytes
    mode: int | None  # None for the user's default


def read(project: Project, path: str) -> Content | None:
    """Return a file that may be edited, or None if there is none yet. Refuse any other path."""
    place = _place(project, path)
    try:
        data, status = read_regular(place, FILE_LIMIT)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}") from None
    if status.st_size > FILE_LIMIT:
        raise Refused(f"{path} is over {size_label(FILE_LIMIT)}")
    if not status.st_mode & stat.S_IWUSR:
        raise Refused(f"{path} is read-only")
    return Content(data, stat.S_IMODE(status.st_mode))


def write(
    project: Project, before: Mapping[str, Content | None], after: Mapping[str, Content | None]
) -> None:
    """Change files from `before` to `after`, in which None is no file. Raise InputError if it cannot."""
    drafts: list[Path] = []

    def draft(path: str, content: Content | None) -> Path | None:
        if content is None:
            return None
        place = _place(project, path)
        folder = next(each for each in place.parents if each.is_dir())
        drafts.append(folder / f".so-fix.{os.urandom(4).hex()}.tmp")
        _fill(drafts[-1], content, like=place)
        return drafts[-1]

    path = ""
    moved = []
    try:
        # The old contents are drafted too, so that going back needs no room on the disk.
        ready = {}
        for path, content in after.items():
            ready[path] = draft(path, content), draft(path, before[path])
        for path in after:
            if read(project, path) != before[path]:
                raise Refused("it changed after the diff was made")
        for path, (new, _) in ready.items():
            _move(new, _place(project, path))
            moved.append(path)
    except (OSError, Refused) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"cannot write {path}: {cause}. No file was changed. Mend that, and run it again."
        ) from None
    finally:
        if len(moved) < len(after):
            for name in moved:
                _move(ready[name][1], _place(project, name))
        for each in drafts:
            each.unlink(missing_ok=True)


def _place(project: Project, path: str) -> Path:
    parts = re.split(r"[/\\]", path)
    if {"", ".", ".."} & set(parts) or "\0" in path or Path(path).drive:
        raise Refused(f"{path} is outside the project")
    if not can_name(path):
        raise Refused(f"{path} is not a name that this system allows")
    if any(map(_GIT.fullmatch, parts)):
        raise Refused(f"{path} belongs to git")
    if reason := project.withheld(path):
        raise Refused(f"{path} is withheld from reviews ({reason})")
    place = project.root / native(path)
    if Path(os.path.realpath(place)) != place:
        raise Refused(f"{path} is a link, or is in a linked folder")
    return place


def _fill(draft: Path, content: Content, *, like: Path) -> None:
    """Write a draft, with the owner of the file that it will replace where that is allowed."""
    first_mode = 0o666 if content.mode is None else 0o600
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as file:
        file.write(content.data)
        file.flush()
        os.fsync(file.fileno())
    if hasattr(os, "chown"):
        with suppress(FileNotFoundError, PermissionError):
            status = like.stat()
            os.chown(draft, status.st_uid, status.st_gid)
    if content.mode is not None:
        draft.chmod(content.mode)


def _move(draft: Path | None, place: Path) -> None:
    if draft is None:
        place.unlink()
    else:
        place.parent.mkdir(parents=True, exist_ok=True)
        replace(draft, place)
