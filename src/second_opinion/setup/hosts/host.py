"""Where each agent CLI keeps its skills and settings."""

import os
import sys
from pathlib import Path

from msgspec import Struct

NAME = "second-opinion"

# Absolute, since a host's PATH is not the user's. -P keeps the reviewed repository off the import path.
SELF = (sys.executable, "-P", "-m", "second_opinion")

_HOMES = {
    "claude": ("CLAUDE_CONFIG_DIR", ".claude"),
    "codex": ("CODEX_HOME", ".codex"),
    "gemini": ("GEMINI_CLI_HOME", ".gemini"),
    "pi": ("PI_CODING_AGENT_DIR", ".pi/agent"),
}
HOSTS = tuple(_HOMES)
HOME_VARIABLES = tuple(variable for variable, _ in _HOMES.values())


class Host(Struct, frozen=True):
    name: str
    moved: str = ""  # the value of its home variable, made absolute

    @classmethod
    def here(cls, name: str) -> "Host":
        moved = os.environ.get(_HOMES[name][0])
        return cls(name, os.path.abspath(os.path.expanduser(moved)) if moved else "")

    @property
    def home(self) -> Path:
        # Gemini's variable stands for the user's home folder.
        if self.moved and self.name != "gemini":
            return Path(self.moved)
        return Path(self.moved or Path.home()) / _HOMES[self.name][1]

    def environment(self) -> dict[str, str]:
        variable = _HOMES[self.name][0]
        env = {name: value for name, value in os.environ.items() if name != variable}
        return env | ({variable: self.moved} if self.moved else {})
