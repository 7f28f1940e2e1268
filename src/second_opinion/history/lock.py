"""A lock that the system drops when its holder dies, so that no round stays "running" for ever."""

from pathlib import Path

from second_opinion.system import disk


def hold(path: Path) -> int:
    """Take the lock until the descriptor is closed. The file is never seen unlocked before that."""
    draft = path.with_suffix(".new")
    descriptor = disk.create_private(draft)
    disk.lock(descriptor, shared=False)
    draft.replace(path)
    return descriptor


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            disk.lock(file.fileno(), shared=True)
    except (BlockingIOError, PermissionError):
        return True
    except OSError:
        pass
    return False
