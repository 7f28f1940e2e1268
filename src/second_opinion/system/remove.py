"""Removes a folder, read-only files and all. As a program, it needs only the standard library."""

import os
import stat
import sys
import time
from contextlib import suppress

_TRIES = 20
_PAUSE = 0.05


def remove(folder: str) -> None:
    """Try for a second: on Windows, a program that has just been ended keeps its files and folder for a moment."""
    for _ in range(_TRIES):
        _remove_once(folder)
        if not os.path.lexists(folder):
            return
        time.sleep(_PAUSE)


def _remove_once(root: str) -> None:
    folders = [root]
    for folder in folders:  # it grows as we go, so no depth is too great
        with suppress(OSError):
            os.chmod(folder, 0o700)
            for name in os.listdir(folder):
                path = os.path.join(folder, name)
                with suppress(OSError):
                    status = os.lstat(path)
                    is_junction = getattr(status, "st_reparse_tag", False)
                    if stat.S_ISLNK(status.st_mode) or is_junction:
                        os.unlink(path)
                    elif stat.S_ISDIR(status.st_mode):
                        folders.append(path)
                    else:
                        if not status.st_mode & stat.S_IWRITE:
                            os.chmod(path, 0o600)
                        os.unlink(path)
    for folder in reversed(folders):
        with suppress(OSError):
            os.rmdir(folder)


if __name__ == "__main__":
    remove(sys.argv[1])
