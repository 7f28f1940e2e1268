"""The program itself belongs to whatever installed it."""

import os
import shlex
import shutil
import sys
from importlib import metadata
from pathlib import Path

DISTRIBUTION = "second-opinion-panel"


def removal_command() -> str:
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return f"pipx uninstall {Path(sys.prefix).name}"
    if Path(sys.prefix, "uv-receipt.toml").exists():
        return f"uv tool uninstall {DISTRIBUTION}"
    installers = (
        each.read_text("INSTALLER") or "" for each in metadata.distributions(name=DISTRIBUTION)
    )
    if next(installers, "").strip() == "uv":
        return shlex.join(["uv", "pip", "uninstall", "--python", sys.executable, DISTRIBUTION])
    return shlex.join([sys.executable, "-m", "pip", "uninstall", DISTRIBUTION])


def other_copies() -> list[str]:
    """List the programs called `so` on PATH that the removal command would leave."""
    ours = {os.path.realpath(path) for path in (sys.argv[0], Path(sys.executable).with_name("so"))}
    found = (
        shutil.which("so", path=folder) for folder in os.get_exec_path() if os.path.isabs(folder)
    )
    return [
        path
        for real, path in {os.path.realpath(path): path for path in found if path}.items()
        if real not in ours
    ]
