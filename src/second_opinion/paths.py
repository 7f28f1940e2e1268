"""Where and how `so` keeps its own files."""

import os
from pathlib import Path

from second_opinion.system import disk


def absolute_env(name: str) -> Path | None:
    """Return a path from the environment.

    A relative one would resolve inside the reviewed repository, so it is ignored.
    """
    path = Path(os.environ.get(name, ""))
    return path if path.is_absolute() else None


def given_path(path: str | os.PathLike[str]) -> Path:
    """Read a path as a user wrote it. `Path.expanduser` would raise on an unknown `~name`."""
    return Path(os.path.expanduser(path))


def config_file(given: str | os.PathLike[str] | None = None) -> Path:
    if given:
        return given_path(given).absolute()
    base = absolute_env("XDG_CONFIG_HOME") or Path.home() / ".config"
    return absolute_env("SECOND_OPINION_CONFIG") or base / "second-opinion" / "config.toml"


def state_folder() -> Path:
    return (absolute_env("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "second-opinion"


def write_private(path: Path, data: bytes) -> None:
    """Write a file that only the user can read, whole or not at all."""
    disk.write_whole(path, data, private=True)
