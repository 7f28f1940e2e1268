"""Private temporary folders that never outlive their use."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from second_opinion import process

_REMOVE = 'chmod -R u+rwx "$1"; rm -rf "$1"'


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Removed on leaving, whatever was done to it, and also if this process is killed outright."""
    folder = os.path.realpath(tempfile.mkdtemp(prefix="so-"))
    try:
        # Twice, because a program that is being killed too may still be writing there.
        with process.if_killed(["/bin/sh", "-c", f"{_REMOVE}; sleep 1; {_REMOVE}", "sh", folder]):
            try:
                yield Path(folder)
            finally:
                _remove(folder)
    except BaseException:
        _remove(folder)  # the watcher itself may have failed to start
        raise


def _remove(folder: str) -> None:
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):  # something took away permissions, or nested folders too deeply
        with suppress(OSError):
            process.run(["/bin/sh", "-c", _REMOVE, "sh", folder], env={"PATH": os.defpath}, timeout=60)
