"""What a config file can hold."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from second_opinion.model.options import Mode
from second_opinion.model.seat import BackendConfig, Seat


class Profile(Struct, frozen=True, kw_only=True, omit_defaults=True):
    description: str = ""
    mode: str = ""
    panelists: tuple[Seat, ...] = ()
    chair: Seat | None = None


class SandboxSettings(Struct, frozen=True, kw_only=True):
    expose: tuple[str, ...] = ()  # more folders that scripts may read
    timeout: str = "2m"


class CriticalArea(Struct, frozen=True, kw_only=True):
    name: str
    keywords: tuple[str, ...]
    route: Literal["full", "light"] = "full"


class ProjectSettings(Struct, frozen=True, kw_only=True):
    id: str
    docs: tuple[str, ...] = ()  # sources of truth, absolute or from the project's root
    # The author's conclusions, which an audit's independent round never sees.
    rules: tuple[str, ...] = ()


class RouteSettings(Struct, frozen=True, kw_only=True):
    lines: int = 200
    files: int = 10
    risk_paths: tuple[str, ...] = ()  # beside the built-in ones
    brief_note: str = ""  # goes into every round of every audit
    critical_areas: tuple[CriticalArea, ...] = ()
    projects: tuple[ProjectSettings, ...] = ()


class Settings(Struct, frozen=True, kw_only=True):
    default_profile: str = ""
    default_mode: str = "general"
    default_chair: Seat | None = None
    timeout: str = "15m"
    anonymize: bool = True
    history: bool = True
    history_days: int = 7
    max_calls: int = 120
    parallel: int = 4
    profiles: dict[str, Profile] = {}
    backends: dict[str, BackendConfig] = {}
    modes: dict[str, Mode] = {}
    lenses: dict[str, str] = {}
    sandbox: SandboxSettings = SandboxSettings()
    route: RouteSettings = RouteSettings()


class Config(Struct, frozen=True):
    path: Path  # where it is, or would be
    settings: Settings
