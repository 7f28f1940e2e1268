"""Finding the config, and the commands that only read it."""

import os

from second_opinion import paths
from second_opinion.config.load import load
from second_opinion.config.schema import Config, Settings
from second_opinion.errors import UsageError
from second_opinion.model.options import StrPath
from second_opinion.model.team import ProjectSettings, RouteSettings
from second_opinion.text.nearest import nearest


def load_config(path: StrPath | None = None) -> Config:
    return load(paths.config_file(path), check_backend)


def check_backend(name: str) -> None:
    from second_opinion import backends  # `so route` uses this module, and seats nobody

    if not backends.is_type(name):
        raise ValueError(f"unknown backend {name!r}. {nearest(name, backends.types())}")


def default_profile(settings: Settings) -> str:
    return settings.default_profile or (
        next(iter(settings.profiles)) if len(settings.profiles) == 1 else ""
    )


def find_project(route: RouteSettings, name: str | None, root: str) -> ProjectSettings | None:
    """Return the configured project that is named, or else the one that is called like the root folder."""
    projects = {each.id.casefold(): each for each in route.projects}
    if name and name.casefold() not in projects:
        raise UsageError(
            f"--project {name}: the config has no such project. {nearest(name, projects)}"
        )
    return projects.get((name or os.path.basename(root)).casefold())
