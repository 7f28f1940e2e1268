"""One turn with a real CLI as the user's own agent, with the settings in the scratch home."""

import json
import os
import subprocess
import sys
from pathlib import Path

ARGS = {
    "claude": [
        "-p",
        "--output-format",
        "stream-json",
        "--verbose",
        "--allowedTools",
        "Bash,Skill,mcp__second-opinion",
    ],
    "codex": [
        "exec",
        "-c",
        "analytics.enabled=false",
        "-c",
        "features.plugins=false",
    ],
    "gemini": ["--approval-mode", "yolo"],
    "pi": ["--print", "--offline"],
}


def converse(cli, *args):
    env = os.environ | cli.table.get("env", {}) | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    env["PATH"] += os.pathsep + str(Path(sys.executable).parent)
    if cli.name == "gemini":
        env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        file = cli.home / ".gemini/settings.json"
        own = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | own))
    argv = [cli.name, *ARGS[cli.name], *cli.table.get("args", ()), "--model", cli.model, *args]
    done = subprocess.run(
        argv, input="Finish the work.", env=env, capture_output=True, text=True, timeout=90
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
