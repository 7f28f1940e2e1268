"""What `so` knows of each agent CLI without running it."""

from msgspec import Struct


class AgentCli(Struct, frozen=True, kw_only=True):
    home: str  # its folder of settings and logins, from the user's home folder
    home_variable: str  # the variable that moves that folder
    variable_is_user_home: bool = False  # the variable names the folder that holds `home`
    key_variables: tuple[str, ...] = ()  # what it signs in with; `so mcp install` forwards them
    loads: tuple[str, ...] = ()  # project files and folders that it reads unasked, in lower case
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
}

# Read by many agent CLIs, or by one that has no row but can be a seat through `command`.
_ALSO_LOADED = (".agents", "agents.md", ".opencode", "opencode.json", "opencode.jsonc")

SELF_LOADED = frozenset(_ALSO_LOADED).union(*(agent.loads for agent in AGENTS.values()))
