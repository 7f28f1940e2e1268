"""Private temporary folders that never outlive their use."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from second_opinion import process

# In parallel, because removing a folder mostly waits for the disk; then whatever was made unwritable.
_REMOVE = 'find "$1" -mindepth 2 -maxdepth 2 -print0 | xargs -0 -n 16 -P 8 rm -rf; chmod -R u+rwx "$1"; rm -rf "$1"'
_FEW = 200


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Removed on leaving, whatever was done to it, and also if this process is killed outright."""
    folder = os.path.realpath(tempfile.mkdtemp(prefix="so-"))
    with ExitStack() as stack:
        try:
            # Twice, because a program that is being killed too may still be writing there.
            stack.enter_context(process.if_killed(["/bin/sh", "-c", f"{_REMOVE}; sleep 1; {_REMOVE}", "sh", folder]))
            yield Path(folder)
        finally:
            _remove(folder)


def _remove(folder: str) -> None:
    with suppress(RecursionError, OSError):
        if not any(index > _FEW for index, _ in enumerate(Path(folder).rglob("*"))):
            shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):
        with suppress(OSError):
            process.run(["/bin/sh", "-c", _REMOVE, "sh", folder], env={"PATH": os.defpath}, timeout=300)
        with suppress(RecursionError):  # where there is no shell
            shutil.rmtree(folder, ignore_errors=True)
