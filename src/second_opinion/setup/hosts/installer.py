"""The program itself belongs to whatever installed it."""

import os
import sys
from importlib import metadata
from pathlib import Path

from second_opinion.system.programs import find_program, python_line, safe_path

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
        return f"uv pip uninstall --python {python_line()} {DISTRIBUTION}"
    return python_line("-m", "pip", "uninstall", DISTRIBUTION)


def other_copies() -> list[str]:
    """List the programs called `so` on PATH that the removal command would leave."""
    beside = find_program("so", {"PATH": os.path.dirname(sys.executable)})
    ours = {os.path.realpath(path) for path in (sys.argv[0], beside) if path}
    found = (find_program("so", {"PATH": folder}) for folder in safe_path().split(os.pathsep))
    return [
        path
        for real, path in {os.path.realpath(path): path for path in found if path}.items()
        if real not in ours
    ]
