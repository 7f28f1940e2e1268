"""Writing among a user's own files."""

import os
import shutil
from pathlib import Path

from second_opinion.errors import InputError


def refuse_links(*paths: Path, advice: str) -> None:
    for path in paths:
        if path.is_symlink():
            raise InputError(
                f"{path} is a symbolic link, and so does not write through one. {advice}"
            )


def rewrite(path: Path, data: bytes) -> None:
    """Replace a file whole or not at all, and keep its permissions."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.touch(exist_ok=False)
            if path.exists():
                shutil.copymode(path, draft)
            draft.write_bytes(data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror}. Check the path and its permissions."
        ) from error
