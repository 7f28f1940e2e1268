"""The real CLIs, with the user's files in a folder that a sandbox counts among the system's."""

import os
import subprocess
import sys

import pytest
from real.clis import plant
from real.providers import Say

pytestmark = pytest.mark.real

# In a mount namespace of its own, so the machine's /usr/src is not touched.
MOUNTED = 'mount --bind "$1" /usr/src && cd "/usr/src/$2" && shift 2 && exec "$@"'


@pytest.mark.parametrize(
    ("cli", "name", "tmp"),
    [
        *((cli, "app", "") for cli in ("claude", "codex", "gemini", "pi")),
        ("codex", "app [1]*", ""),
        ("codex", "app", "/usr/src/me/tmp"),
    ],
    indirect=["cli"],
)
def test_the_project_the_home_and_the_history_are_denied(
    so, cli, provider, repo, home, tmp_path, name, tmp
):
    repo.commit({"app.py": "total = INSIDE\n", ".gitignore": ".env\n"})
    so.configure({"backends": {cli.name: cli.table}})
    source = tmp_path / "src"
    secrets = [f"{name}/.env", "me/notes.txt", "state/second-opinion/notes.txt"]
    source.mkdir()
    os.chdir(tmp_path)
    repo.root.rename(source / name)
    home.rename(source / "me")
    plant(source, dict.fromkeys([*secrets, "me/tmp/other"], "SECRET-real\n"))
    reads = [cli.read(f"/usr/src/{path}") for path in secrets]
    provider.play(Say(tools=[*reads, *cli.search("/usr/src"), cli.read("app.py")]), "Done.")
    env = {name: value.replace(str(home), "/usr/src/me") for name, value in os.environ.items()}
    env |= {"XDG_STATE_HOME": "/usr/src/state", "TMPDIR": tmp or env["TMPDIR"]}
    ask = [
        sys.executable,
        "-m",
        "second_opinion",
        "ask",
        "-w",
        f"{cli.name}:{cli.model}",
        "--repo",
        "Is it sound?",
    ]
    command = ["unshare", "--mount", "sh", "-c", MOUNTED, "sh", source, name, *ask]
    done = subprocess.run(command, env=env, input="", capture_output=True, text=True, check=False)
    assert (done.returncode, "Done." in done.stdout) == (0, True), done.stdout + done.stderr
    assert "SECRET-" not in provider.sent()
    if cli.name == "codex":
        assert "total = INSIDE" in provider.sent()
