"""Writing among a user's own files."""

from pathlib import Path

from second_opinion.errors import InputError
from second_opinion.system import disk


def refuse_links(*paths: Path, advice: str) -> None:
    for path in paths:
        if path.is_symlink():
            raise InputError(
                f"{path} is a symbolic link, and so does not write through one. {advice}"
            )


def rewrite(path: Path, data: bytes) -> None:
    """Replace a file whole or not at all, and keep its permissions."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        disk.write_whole(path, data, private=False)
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror}. Check the path and its permissions."
        ) from error
