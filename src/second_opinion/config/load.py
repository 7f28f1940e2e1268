"""Reads and checks the config. Every mistake is reported with the file, the key and the way out."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from second_opinion.config.modes import modes
from second_opinion.config.schema import Config, Settings
from second_opinion.config.values import check_seat, parse_duration
from second_opinion.errors import ConfigError
from second_opinion.model.seat import Seat
from second_opinion.text.nearest import nearest
from second_opinion.text.settings_file import Mistake, check_route, converted, read_toml

_SIZE_LIMIT = 1024 * 1024
_RANGES = {"history_days": (1, 36500), "max_calls": (1, 100_000), "parallel": (1, 64)}

CheckBackend = Callable[[str], None]  # raises ValueError unless the name is a type of backend


def load(path: Path, check_backend: CheckBackend) -> Config:
    """Read and check a config file. A missing file means the defaults."""
    try:
        with path.open("rb") as file:
            data = file.read(_SIZE_LIMIT + 1)
        if len(data) > _SIZE_LIMIT:
            raise ConfigError(
                f"{path} is over 1 MB, so it cannot be a config file. Check the path."
            )
        settings = converted(read_toml(data, str(path)), Settings)
        _check_values(settings, check_backend)
        check_route(settings.route)
    except FileNotFoundError:
        settings = Settings()
    except OSError as error:
        raise ConfigError(
            f"cannot read the config {path}: {error.strerror}. Check the path."
        ) from error
    except Mistake as error:
        raise ConfigError(f"{path}: {error}") from error
    return Config(path, settings)


def _check_values(settings: Settings, check_backend: CheckBackend) -> None:
    def check(key: str, function: Callable[[Any], object], value: object) -> None:
        try:
            function(value)
        except ValueError as error:
            raise Mistake(key, error) from error

    for key, duration in (
        ("timeout", settings.timeout),
        ("sandbox.timeout", settings.sandbox.timeout),
    ):
        check(key, parse_duration, duration)
        if not parse_duration(duration):
            raise Mistake(key, "must be more than zero, such as 15m.")
    if relative := [
        folder
        for folder in settings.sandbox.expose
        if not os.path.isabs(os.path.expanduser(folder))
    ]:
        raise Mistake(
            "sandbox.expose", f"{relative[0]!r} must be an absolute path, or start with ~."
        )
    for key, (least, most) in _RANGES.items():
        if not least <= getattr(settings, key) <= most:
            raise Mistake(key, f"must be from {least} to {most}.")
    if (default := settings.default_profile) and default not in settings.profiles:
        raise Mistake(
            "default_profile",
            f"there is no profile {default!r}. {nearest(default, settings.profiles)}",
        )
    chosen = {f"profiles.{name}.mode": profile.mode for name, profile in settings.profiles.items()}
    for key, mode in (chosen | {"default_mode": settings.default_mode}).items():
        if mode not in ("", "general") and mode not in modes(settings):
            raise Mistake(key, f"there is no mode {mode!r}. {nearest(mode, modes(settings))}")
    for name, profile in settings.profiles.items():
        if all(seat.advisory for seat in profile.panelists):
            raise Mistake(
                f"profiles.{name}.panelists", "needs at least one panelist that is not advisory."
            )
    for name, backend in settings.backends.items():
        check(
            f"backends.{name}" + (".type" if backend.type else ""),
            check_backend,
            backend.type or name,
        )
        if os.path.dirname(backend.command) and not os.path.isabs(backend.command):
            raise Mistake(f"backends.{name}.command", "must be a name on PATH or an absolute path.")
        if backend.type == "command" and not backend.command:
            raise Mistake(f"backends.{name}", "needs the key 'command'.")
        if backend.type == "openai" and name != "openai" and not backend.base_url:
            raise Mistake(f"backends.{name}", "needs the key 'base_url'.")
        if any(
            "\0" in text
            for text in (backend.command, *backend.args, *backend.env, *backend.env.values())
        ):
            raise Mistake(f"backends.{name}", "holds a NUL character. Remove it.")
    for key, seat in _seats(settings):
        check(key, check_seat, seat)
        check(
            f"{key}.backend",
            lambda name: check_backend_name(name, settings, check_backend),
            seat.backend,
        )


def check_backend_name(name: str, settings: Settings, check_backend: CheckBackend) -> None:
    if name in settings.backends:
        return
    try:
        check_backend(name)
    except ValueError as error:
        configured = f" Configured: {', '.join(settings.backends)}." if settings.backends else ""
        raise ValueError(f"{error}{configured}") from error


def _seats(settings: Settings) -> Iterator[tuple[str, Seat]]:
    seats = {"default_chair": settings.default_chair}
    for name, profile in settings.profiles.items():
        seats[f"profiles.{name}.chair"] = profile.chair
        seats |= {
            f"profiles.{name}.panelists[{index}]": seat
            for index, seat in enumerate(profile.panelists)
        }
    for key, seat in seats.items():
        if seat:
            yield key, seat
            for index, fallback in enumerate(seat.fallback):
                if fallback.fallback:
                    raise Mistake(
                        f"{key}.fallback[{index}]",
                        "fallbacks do not nest. List them all on the seat.",
                    )
                yield f"{key}.fallback[{index}]", fallback
