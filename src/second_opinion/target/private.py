"""The places that hold the user's own files, which no sandbox may show."""

import os
from pathlib import Path

from second_opinion import paths


def private_places(root: Path, git_dir: Path) -> tuple[Path, ...]:
    """The real project, its git data, the home folder, the history and the config. None is within another."""
    places = [root, git_dir, Path.home(), paths.state_folder(), paths.config_file()]
    # A linked worktree or a submodule keeps its git data inside another checkout.
    places += [folder.parent for folder in git_dir.parents if folder.name == ".git"]
    if git_dir.parent.name == "worktrees":
        places.append(git_dir.parent.parent)
    found = {Path(os.path.realpath(place)) for place in places if os.path.exists(place)}
    # Service accounts have homes such as / and /bin, without which no program starts.
    programs = [Path(os.path.realpath(folder)) for folder in ("/bin", "/usr/bin", "/dev/null")]
    found = {
        place for place in found if not any(folder.is_relative_to(place) for folder in programs)
    }
    return tuple(sorted(place for place in found if found.isdisjoint(place.parents)))
