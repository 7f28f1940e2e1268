"""Where each agent CLI keeps its skills and settings."""

import os
import sys
from pathlib import Path

from msgspec import Struct

from second_opinion.agents import AGENTS

NAME = "second-opinion"

# Absolute, since a host's PATH is not the user's. -P keeps the reviewed repository off the import path.
SELF = (sys.executable, "-P", "-m", "second_opinion")

HOSTS = tuple(name for name, agent in AGENTS.items() if agent.is_host)
HOME_VARIABLES = tuple(agent.home_variable for agent in AGENTS.values())


class Host(Struct, frozen=True):
    name: str
    moved: str = ""  # the value of its home variable, made absolute

    @classmethod
    def here(cls, name: str) -> "Host":
        moved = os.environ.get(AGENTS[name].home_variable)
        return cls(name, os.path.abspath(os.path.expanduser(moved)) if moved else "")

    @property
    def home(self) -> Path:
        agent = AGENTS[self.name]
        if not self.moved:
            return Path.home() / agent.home
        if agent.variable_is_user_home:
            return Path(self.moved) / agent.home
        return Path(self.moved)

    def environment(self) -> dict[str, str]:
        """Return our environment, with the host's home variable as it was when it was recorded."""
        variable = AGENTS[self.name].home_variable
        env = dict(os.environ)
        env.pop(variable, None)
        if self.moved:
            env[variable] = self.moved
        return env
