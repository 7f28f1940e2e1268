"""Registers `so mcp` with each agent CLI, through that CLI's own command."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from second_opinion import process
from second_opinion.errors import InputError
from second_opinion.model.call import DEPTH_VARIABLE
from second_opinion.scratch import scratch_folder
from second_opinion.setup.hosts.files import rewrite
from second_opinion.setup.hosts.host import HOME_VARIABLES, NAME, SELF, Host

_SECONDS = 60
_SCOPE = {"claude": ["--scope", "user"], "gemini": ["--scope", "user"]}
# Codex gives up on a tool after 300 s, Claude and Gemini later. pi does after 60 s, which the default allows for.
_PATIENT = ("claude", "codex", "gemini")
_FORWARDED = (
    *(
        "SECOND_OPINION_CONFIG",
        DEPTH_VARIABLE,
        "XDG_CONFIG_HOME",
        "XDG_STATE_HOME",
        *HOME_VARIABLES,
    ),
    *(
        "HTTPS_PROXY",
        "HTTP_PROXY",
        "NO_PROXY",
        "https_proxy",
        "http_proxy",
        "no_proxy",
        "SSL_CERT_FILE",
        "OLLAMA_HOST",
    ),
)


def config_file(host: Host) -> Path:
    if host.name == "claude":
        return Path(host.moved or Path.home()) / ".claude.json"
    return (
        host.home / {"codex": "config.toml", "gemini": "settings.json", "pi": "mcp.json"}[host.name]
    )


def is_registered(host: Host) -> bool:
    return bool((words := _entry(host)) and "second_opinion" in words and "mcp" in words)


def register(host: Host, program: str, keys: Sequence[str]) -> None:
    """Add our server to a host.

    `keys` names the variables that seats sign in with. Their values are never written.
    """
    if _entry(host) is not None and not is_registered(host):
        raise InputError(
            f"{host.name} already has a server called {NAME}, which so did not add. "
            f"Remove it with `{host.name} mcp remove {NAME}` first."
        )
    if host.name == "claude" and is_registered(host):  # the others replace an entry
        unregister(host, program)
    server = [*SELF, "mcp", *(["--wait", "4m"] if host.name in _PATIENT else [])]
    if host.name == "gemini":  # it hides keys from a server unless they are named
        named = [f"--env={name}=${name}" for name in keys if os.environ.get(name)]
        _run(host, program, "add", NAME, server[0], *named, "--", *server[1:])
    else:
        _run(host, program, "add", NAME, "--", *server)
    if not is_registered(host):
        raise InputError(
            f"`{host.name} mcp add` left no entry in {config_file(host)}. Update {host.name}."
        )
    if host.name == "codex":
        _forward(config_file(host), [*_FORWARDED, *keys])


def unregister(host: Host, program: str) -> None:
    _run(host, program, "remove", NAME)
    if is_registered(host):
        raise InputError(
            f"`{host.name} mcp remove` left {NAME} in {config_file(host)}. Take it out yourself."
        )


def _run(host: Host, program: str, verb: str, *args: str) -> None:
    host.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with scratch_folder() as elsewhere:  # away from any project's settings
        argv = [program, "mcp", verb, *_SCOPE.get(host.name, []), *args]
        done = process.run(
            argv, cwd=elsewhere, env=host.environment(), timeout=_SECONDS, merge_stderr=True
        )
    if not done.ok:
        said = (
            "it did not answer"
            if done.stopped
            else done.stdout.decode(errors="replace").strip()[-500:]
        )
        raise InputError(
            f"`{host.name} mcp {verb}` failed: {said}\nCheck that `{host.name} mcp list` works."
        )


def _entry(host: Host) -> list[str] | None:
    """Return the arguments of the host's server of our name.

    A file that the host itself could not read has none.
    """
    import json
    import tomllib

    try:
        text = config_file(host).read_text("utf-8-sig")
        if host.name == "codex":
            entry = tomllib.loads(text)["mcp_servers"][NAME]
        else:
            # Gemini allows comments.
            bare = re.sub(r'("(?:\\.|[^"\\])*+")|//.*|/\*(?s:.*?)\*/', r"\1", text)
            entry = json.loads(bare)["mcpServers"][NAME]
        return list(entry.get("args", []))
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError):
        return None


def _forward(file: Path, names: Sequence[str]) -> None:
    """Have Codex pass these variables on to our server.

    Codex starts a server with almost no environment, and `codex mcp add` has no flag for `env_vars`.
    """
    import tomlkit

    real = file.resolve()  # Codex has just written there
    document = tomlkit.parse(real.read_bytes())
    document["mcp_servers"][NAME]["env_vars"] = list(dict.fromkeys(names))
    rewrite(real, tomlkit.dumps(document).encode())
