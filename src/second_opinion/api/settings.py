"""Finding the config, and the commands that only read it."""

import os

from second_opinion import backends, paths
from second_opinion.api.options import StrPath
from second_opinion.config.load import load
from second_opinion.config.schema import Config, Settings
from second_opinion.config.values import nearest
from second_opinion.errors import NestedError
from second_opinion.model.call import DEPTH_VARIABLE


def load_config(path: StrPath | None = None) -> Config:
    return load(paths.config_file(path), check_backend)


def check_backend(name: str) -> None:
    if not backends.is_type(name):
        raise ValueError(f"unknown backend {name!r}. {nearest(name, backends.types())}")


def default_profile(settings: Settings) -> str:
    return settings.default_profile or (next(iter(settings.profiles)) if len(settings.profiles) == 1 else "")


def refuse_if_nested() -> None:
    if DEPTH_VARIABLE in os.environ:
        raise NestedError(
            f"refusing to run inside a panelist ({DEPTH_VARIABLE} is set). Answer the request yourself instead."
        )
