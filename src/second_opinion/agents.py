"""What `so` knows of each agent CLI without running it."""

import os
from pathlib import Path

from msgspec import Struct


class AgentCli(Struct, frozen=True, kw_only=True):
    home: str  # its folder of settings and logins, from the user's home folder
    home_variable: str  # the variable that moves that folder
    variable_is_user_home: bool = False  # the variable names the folder that holds `home`
    # The XDG base folders in which it has a folder of its name: each variable, and its default.
    xdg_homes: dict[str, str] = {}
    key_variables: tuple[str, ...] = ()  # what it signs in with; `so mcp install` forwards them
    # Project files and folders that it reads unasked, in lower case: names, or runs of them.
    loads: tuple[str, ...] = ()
    is_host: bool = False  # whether `so` installs its skill and its server there


AGENTS = {
    "claude": AgentCli(
        home=".claude",
        home_variable="CLAUDE_CONFIG_DIR",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
        loads=(".claude", ".mcp.json", "claude.md", "claude.local.md"),
        is_host=True,
    ),
    "codex": AgentCli(
        home=".codex",
        home_variable="CODEX_HOME",
        key_variables=("CODEX_API_KEY",),
        loads=(".codex", "agents.override.md"),
        is_host=True,
    ),
    "gemini": AgentCli(
        home=".gemini",
        home_variable="GEMINI_CLI_HOME",
        variable_is_user_home=True,
        loads=(".gemini", ".geminiignore", "gemini.md"),
        is_host=True,
    ),
    "pi": AgentCli(
        home=".pi/agent",
        home_variable="PI_CODING_AGENT_DIR",
        loads=(".pi",),
        is_host=True,
    ),
    "copilot": AgentCli(
        home=".copilot",
        home_variable="COPILOT_HOME",
        key_variables=("COPILOT_GITHUB_TOKEN",),
        loads=(
            ".copilot",
            "copilot-instructions.md",
            ".github/hooks",
            ".github/instructions",
            ".github/skills",
            ".github/agents",
            ".github/extensions",
            ".github/mcp.json",
        ),
    ),
    "opencode": AgentCli(
        home=".local/share/opencode",
        home_variable="XDG_DATA_HOME",
        xdg_homes={"XDG_DATA_HOME": ".local/share", "XDG_CONFIG_HOME": ".config"},
        key_variables=("OPENCODE_API_KEY",),
        loads=(".opencode", "opencode.json", "opencode.jsonc"),
    ),
}

_ALSO_LOADED = (".agents", "agents.md")  # by many agent CLIs

SELF_LOADED = frozenset(_ALSO_LOADED).union(*(agent.loads for agent in AGENTS.values()))


def agent_folders(user_home: Path) -> list[Path]:
    """Return every folder in which an agent CLI may keep its settings, logins or history."""
    found = []
    for name, agent in AGENTS.items():
        found.append(user_home / agent.home)
        for variable, default in agent.xdg_homes.items():
            found.append(user_home / default / name)
            if base := os.environ.get(variable):
                found.append(Path(base, name))
        if not agent.xdg_homes and (moved := os.environ.get(agent.home_variable)):
            found.append(Path(moved))
    return found
