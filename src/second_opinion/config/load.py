"""Reads and checks the config. Every mistake is reported with the file, the key and the way out."""

import os
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec

from second_opinion.config.modes import modes
from second_opinion.config.schema import Config, Settings
from second_opinion.config.values import check_seat, nearest, parse_duration
from second_opinion.errors import ConfigError
from second_opinion.model.seat import Seat
from second_opinion.model.team import RouteSettings

_SIZE_LIMIT = 1024 * 1024
_RANGES = {"history_days": (1, 36500), "max_calls": (1, 100_000), "parallel": (1, 64)}

CheckBackend = Callable[[str], None]  # raises ValueError unless the name is a type of backend


class _Mistake(Exception):
    def __init__(self, key: str, problem: object) -> None:
        super().__init__(f"{key}: {problem}")


def load(path: Path, check_backend: CheckBackend) -> Config:
    """Read and check a config file. A missing file means the defaults."""
    try:
        with path.open("rb") as file:
            data = file.read(_SIZE_LIMIT + 1)
        if len(data) > _SIZE_LIMIT:
            raise ConfigError(
                f"{path} is over 1 MB, so it cannot be a config file. Check the path."
            )
        raw = tomllib.loads(data.decode("utf-8-sig"))
        _check_shape(raw, Settings, "")
        settings = msgspec.convert(raw, Settings)
        _check_values(settings, check_backend)
        _check_route(settings.route)
    except FileNotFoundError:
        settings = Settings()
    except OSError as error:
        raise ConfigError(
            f"cannot read the config {path}: {error.strerror}. Check the path."
        ) from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}. Correct that line.") from error
    except _Mistake as error:
        raise ConfigError(f"{path}: {error}") from error
    return Config(path, settings)


def _check_shape(value: Any, kind: Any, key: str) -> None:
    """Walk the file beside the schema, because msgspec's own errors leave out the names of profiles and backends."""
    origin = get_origin(kind)
    inner = get_args(kind)
    if type(None) in inner:
        _check_shape(value, inner[0], key)
    elif origin is tuple and isinstance(value, list):
        for index, item in enumerate(value):
            _check_shape(item, inner[0], f"{key}[{index}]")
    elif origin is dict and isinstance(value, dict):
        for name, item in value.items():
            _check_shape(item, inner[1], f"{key}.{name}")
    elif hasattr(kind, "__struct_fields__") and isinstance(value, dict):
        fields = {field.name: field for field in msgspec.structs.fields(kind)}
        for name, item in value.items():
            place = f"{key}.{name}".lstrip(".")
            if name not in fields:
                raise _Mistake(place, f"unknown key. {nearest(name, fields)}")
            _check_shape(item, fields[name].type, place)
        if missing := [
            name for name, field in fields.items() if field.required and name not in value
        ]:
            raise _Mistake(key, f"needs the key {missing[0]!r}.")
    else:
        try:
            msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            choices = (
                f" {nearest(str(value), inner)}" if inner and isinstance(inner[0], str) else ""
            )
            raise _Mistake(key, f"{str(error).replace('`object`', '`table`')}.{choices}") from error


def _check_values(settings: Settings, check_backend: CheckBackend) -> None:
    def check(key: str, function: Callable[[Any], object], value: object) -> None:
        try:
            function(value)
        except ValueError as error:
            raise _Mistake(key, error) from error

    for key, duration in (
        ("timeout", settings.timeout),
        ("sandbox.timeout", settings.sandbox.timeout),
    ):
        check(key, parse_duration, duration)
        if not parse_duration(duration):
            raise _Mistake(key, "must be more than zero, such as 15m.")
    if relative := [
        folder
        for folder in settings.sandbox.expose
        if not os.path.isabs(os.path.expanduser(folder))
    ]:
        raise _Mistake(
            "sandbox.expose", f"{relative[0]!r} must be an absolute path, or start with ~."
        )
    for key, (least, most) in _RANGES.items():
        if not least <= getattr(settings, key) <= most:
            raise _Mistake(key, f"must be from {least} to {most}.")
    if (default := settings.default_profile) and default not in settings.profiles:
        raise _Mistake(
            "default_profile",
            f"there is no profile {default!r}. {nearest(default, settings.profiles)}",
        )
    chosen = {f"profiles.{name}.mode": profile.mode for name, profile in settings.profiles.items()}
    for key, mode in (chosen | {"default_mode": settings.default_mode}).items():
        if mode not in ("", "general") and mode not in modes(settings):
            raise _Mistake(key, f"there is no mode {mode!r}. {nearest(mode, modes(settings))}")
    for name, profile in settings.profiles.items():
        if all(seat.advisory for seat in profile.panelists):
            raise _Mistake(
                f"profiles.{name}.panelists", "needs at least one panelist that is not advisory."
            )
    for name, backend in settings.backends.items():
        check(
            f"backends.{name}" + (".type" if backend.type else ""),
            check_backend,
            backend.type or name,
        )
        if os.path.dirname(backend.command) and not os.path.isabs(backend.command):
            raise _Mistake(
                f"backends.{name}.command", "must be a name on PATH or an absolute path."
            )
        if backend.type == "command" and not backend.command:
            raise _Mistake(f"backends.{name}", "needs the key 'command'.")
        if backend.type == "openai" and name != "openai" and not backend.base_url:
            raise _Mistake(f"backends.{name}", "needs the key 'base_url'.")
        if any(
            "\0" in text
            for text in (backend.command, *backend.args, *backend.env, *backend.env.values())
        ):
            raise _Mistake(f"backends.{name}", "holds a NUL character. Remove it.")
    for key, seat in _seats(settings):
        check(key, check_seat, seat)
        check(
            f"{key}.backend",
            lambda name: check_backend_name(name, settings, check_backend),
            seat.backend,
        )


def _check_route(route: RouteSettings) -> None:
    for key in ("lines", "files"):
        if getattr(route, key) < 1:
            raise _Mistake(f"route.{key}", "must be at least 1.")
    lists = {"route.risk_paths": route.risk_paths}
    for index, area in enumerate(route.critical_areas):
        key = f"route.critical_areas[{index}]"
        lists |= {f"{key}.name": (area.name,), f"{key}.keywords": area.keywords}
        if not area.keywords:
            raise _Mistake(
                f"{key}.keywords", "is empty, so the area would never match. Add a keyword."
            )
        if any("*" in keyword for keyword in area.keywords):
            raise _Mistake(
                f"{key}.keywords",
                "cannot hold `*`. Name the words; each is found inside longer ones too.",
            )
    seen: set[str] = set()
    for index, project in enumerate(route.projects):
        key = f"route.projects[{index}]"
        lists |= {f"{key}.id": (project.id,), f"{key}.docs": project.docs}
        if project.id.casefold() in seen:
            raise _Mistake(
                f"{key}.id", f"another project is called {project.id!r}, ignoring case. Rename one."
            )
        seen.add(project.id.casefold())
    for key, texts in lists.items():
        if any(not text.strip() or "\0" in text for text in texts):
            raise _Mistake(key, "holds a blank value or a NUL character. Correct it, or remove it.")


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
                    raise _Mistake(
                        f"{key}.fallback[{index}]",
                        "fallbacks do not nest. List them all on the seat.",
                    )
                yield f"{key}.fallback[{index}]", fallback
