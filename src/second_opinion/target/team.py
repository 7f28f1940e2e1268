"""Reads `.second-opinion.toml`, the rules that a team keeps in its repository."""

from typing import Any

from msgspec.structs import replace

from second_opinion.errors import ConfigError, UsageError
from second_opinion.masking import mask
from second_opinion.model.finding import at_least
from second_opinion.model.target import Target, TargetSpec
from second_opinion.model.team import TEAM_FILE, TeamRules
from second_opinion.target import patterns, rules
from second_opinion.target.files import KB, size_label
from second_opinion.target.project import Project
from second_opinion.text.settings_file import Mistake, check_route, converted, read_toml

_SIZE_LIMIT = 64 * KB
_PERSONAL = ("profiles", "backends", "default_profile", "default_chair", "sandbox")


def stored(project: Project, revision: str) -> bytes:
    """Return the team's file as a revision holds it, or nothing."""
    if not revision:
        return b""
    return b"".join(data for _, _, data in project.git.blobs([f"{revision}:{TEAM_FILE}"]))


def rules_in(data: bytes, revision: str, *, is_edited: bool = False) -> TeamRules:
    """Parse the team's file. A faulty one is refused, unless the change edits it and so may mend it."""
    try:
        return _parse(data, f"{TEAM_FILE} in {revision[:7]}")
    except ConfigError as error:
        if is_edited:
            return TeamRules()
        raise ConfigError(f"{mask(str(error))} Then commit the file.") from None


def at_head(project: Project, *, is_edited: bool = False) -> TeamRules:
    """Return the rules for what has no base: documents, a patch or a described task."""
    if not project.in_git:
        return TeamRules()
    return rules_in(stored(project, "HEAD"), "HEAD", is_edited=is_edited)


def without_files(project: Project, description: str = "") -> Target:
    """Return the target of a command that names no files. The team's exclusions hold for it too."""
    return Target(
        spec=TargetSpec(kind="files"),
        description=description,
        revision=project.current,
        team=at_head(project),
    )


def never_looser(team: TeamRules) -> TeamRules:
    """Drop whatever is more lenient than having no rules, from a file that the change may have written."""
    usual = TeamRules()
    route = replace(
        team.route,
        lines=min(team.route.lines, usual.route.lines),
        files=min(team.route.files, usual.route.files),
    )
    fail_on = team.fail_on if at_least(usual.fail_on, team.fail_on) else usual.fail_on
    return TeamRules(fail_on=fail_on, route=route)


def fault(text: str) -> str:
    """Say why a new version of the team's file would be refused, if so."""
    try:
        _parse(text.encode(), TEAM_FILE)
    except ConfigError as error:
        return str(error)
    return ""


def _parse(data: bytes, name: str) -> TeamRules:
    if not data:
        return TeamRules()
    if len(data) > _SIZE_LIMIT:
        raise ConfigError(f"{name} is over {size_label(_SIZE_LIMIT)}. Shorten it.")
    raw = read_toml(data, name)
    try:
        _refuse_personal(raw)
        team = converted(raw, TeamRules)
        check_route(team.route)
        _check_paths(team)
    except Mistake as error:
        raise ConfigError(f"{name}: {error}") from None
    return team


def _refuse_personal(raw: dict[str, Any]) -> None:
    for key in _PERSONAL:
        if key in raw:
            raise Mistake(
                key,
                "a repository cannot set a seat, command or endpoint, "
                "only exclude, fail_on and [route]. Move this to your own config.",
            )


def _check_paths(team: TeamRules) -> None:
    for key, given in (("exclude", team.exclude), ("route.risk_paths", team.route.risk_paths)):
        try:
            patterns.matches(TEAM_FILE, given, "", anywhere=True)
        except UsageError as error:
            raise Mistake(key, error) from None
    for index, project in enumerate(team.route.projects):
        if any(path.startswith("~") or not rules.stays_inside(path) for path in project.docs):
            raise Mistake(
                f"route.projects[{index}].docs",
                "must be inside the repository. Write each path from its root.",
            )
