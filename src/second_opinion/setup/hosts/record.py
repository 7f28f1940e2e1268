"""Where `so` has been installed, so that uninstalling finds places that it could not guess."""

from pathlib import Path

import msgspec

from second_opinion.paths import state_folder, write_private
from second_opinion.setup.hosts.host import HOSTS, Host
from second_opinion.system import disk


class Installed(msgspec.Struct, omit_defaults=True):
    skills: set[str] = set()  # SKILL.md files
    hooks: set[str] = set()  # Claude Code settings files
    servers: set[Host] = set()


def path() -> Path:
    return state_folder() / "installed.json"


def read() -> Installed:
    """Read the record of what was installed. Without one, the usual places are still looked at."""
    try:
        found = msgspec.json.decode(path().read_bytes(), type=Installed)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return Installed()
    found.servers = {host for host in found.servers if host.name in HOSTS}
    return found


def add(more: Installed) -> None:
    known = read()
    merged = Installed(
        known.skills | more.skills, known.hooks | more.hooks, known.servers | more.servers
    )
    disk.ensure_private_folder(path().parent)
    write_private(path(), msgspec.json.encode(merged, order="deterministic"))
