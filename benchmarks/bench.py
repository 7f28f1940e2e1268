"""Prints the tables of docs/benchmarks.md. Name sections to run only those.

`so` and its peer are installed as users get them, compiled, each in a venv of its own under .tools/.
"""

import subprocess
import sys

import commands
import page
import peer
import scale
from rig import ROOT

PEER = "ai-jury==1.28.0"


def installed(name, requirement):
    venv = ROOT / ".tools" / f"bench-{name}"
    if not venv.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = [venv / "bin/pip", "install", "--quiet", "--disable-pip-version-check", requirement]
    subprocess.run(pip, check=True)  # a folder is always installed afresh
    return venv / "bin" / name


SECTIONS = {
    "peer": lambda so: peer.beside(so, installed("jury", PEER)),
    "quick": commands.quick,
    "interfaces": commands.interfaces,
    "snapshot": scale.snapshot,
    "findings": scale.findings,
    "page": page.large,
    "sizes": scale.sizes,
    "limits": scale.limits,
}

if __name__ == "__main__":
    so = installed("so", ROOT)
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section](so)
