"""The rules that a team keeps in its repository, and the routing rules that a user's config shares."""

from typing import Literal

from msgspec import Struct

from second_opinion.model.finding import Severity

TEAM_FILE = ".second-opinion.toml"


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


class TeamRules(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that a repository may set. No field names a seat, command, endpoint or variable."""

    exclude: tuple[str, ...] = ()
    fail_on: Severity = "major"
    route: RouteSettings = RouteSettings()
