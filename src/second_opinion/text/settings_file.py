"""Reads a TOML file of settings, the user's or a team's, and says where each mistake is."""

import tomllib
from typing import Any, TypeVar, get_args, get_origin

import msgspec

from second_opinion.errors import ConfigError
from second_opinion.model.team import RouteSettings
from second_opinion.text.nearest import nearest

T = TypeVar("T")


class Mistake(Exception):
    def __init__(self, key: str, problem: object) -> None:
        super().__init__(f"{key}: {problem}")


def read_toml(data: bytes, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ConfigError(f"{name} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{name} is not valid TOML: {error}. Correct that line.") from error
    except RecursionError:
        raise ConfigError(f"{name} is nested too deeply. Flatten it.") from None


def converted(raw: dict[str, Any], kind: type[T]) -> T:
    """Return the settings as a struct. Raise Mistake for an unknown key or a value of the wrong type."""
    _check_shape(raw, kind, "")
    return msgspec.convert(raw, kind)


def check_route(route: RouteSettings) -> None:
    for key in ("lines", "files"):
        if getattr(route, key) < 1:
            raise Mistake(f"route.{key}", "must be at least 1.")
    lists = {"route.risk_paths": route.risk_paths}
    for index, area in enumerate(route.critical_areas):
        key = f"route.critical_areas[{index}]"
        lists |= {f"{key}.name": (area.name,), f"{key}.keywords": area.keywords}
        if not area.keywords:
            raise Mistake(
                f"{key}.keywords", "is empty, so the area would never match. Add a keyword."
            )
        if any("*" in keyword for keyword in area.keywords):
            raise Mistake(
                f"{key}.keywords",
                "cannot hold `*`. Name the words; each is found inside longer ones too.",
            )
    seen: set[str] = set()
    for index, project in enumerate(route.projects):
        key = f"route.projects[{index}]"
        lists |= {f"{key}.id": (project.id,), f"{key}.docs": project.docs}
        if project.id.casefold() in seen:
            raise Mistake(
                f"{key}.id", f"another project is called {project.id!r}, ignoring case. Rename one."
            )
        seen.add(project.id.casefold())
    for key, texts in lists.items():
        if any(not text.strip() or "\0" in text for text in texts):
            raise Mistake(key, "holds a blank value or a NUL character. Correct it, or remove it.")


def _check_shape(value: Any, kind: Any, key: str) -> None:
    """Walk the file beside the schema, because msgspec's own errors leave out the names of profiles and backends."""
    origin = get_origin(kind)
    inner = get_args(kind)
    if type(None) in inner:
        # Of a table and its shorthand, such as `price = 0`, the table comes first.
        is_short = len(inner) > 2 and not isinstance(value, dict)
        _check_shape(value, inner[1] if is_short else inner[0], key)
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
                raise Mistake(place, f"unknown key. {nearest(name, fields)}")
            _check_shape(item, fields[name].type, place)
        if missing := [
            name for name, field in fields.items() if field.required and name not in value
        ]:
            raise Mistake(key, f"needs the key {missing[0]!r}.")
    else:
        try:
            msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            if inner == (0,):
                raise Mistake(key, "must be a table, or 0.") from error
            choices = (
                f" {nearest(str(value), inner)}" if inner and isinstance(inner[0], str) else ""
            )
            raise Mistake(key, f"{str(error).replace('`object`', '`table`')}.{choices}") from error
