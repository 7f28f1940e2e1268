"""A lock that the system drops when its holder dies, so that no round stays "running" for ever."""

import os
import sys
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int, *, shared: bool) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _take(descriptor: int, *, shared: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB if shared else fcntl.LOCK_EX)


def hold(path: Path) -> int:
    """Take the lock until the descriptor is closed. The file is never seen unlocked before that."""
    # Windows cannot rename an open file.
    draft = path if sys.platform == "win32" else path.with_suffix(".new")
    descriptor = os.open(draft, os.O_CREAT | os.O_RDWR, 0o600)
    _take(descriptor, shared=False)
    if draft != path:
        draft.rename(path)
    return descriptor


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            _take(file.fileno(), shared=True)
    except (BlockingIOError, PermissionError):
        return True
    except OSError:
        pass
    return False
