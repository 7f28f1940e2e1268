"""Runs the real `so` command in a subprocess."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

import tomlkit

SO = [sys.executable, "-m", "second_opinion"]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class So:
    def __init__(self, home):
        self.config = home / ".config/second-opinion/config.toml"
        self.state = home / ".local/state/second-opinion"

    def __call__(self, *args, stdin=None, env=None, cwd=None):
        process = self.start(
            *args, stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE, env=env, cwd=cwd
        )
        return self.finish(process, stdin)

    def start(self, *args, stdin=subprocess.DEVNULL, env=None, cwd=None):
        return subprocess.Popen(
            [*SO, *map(str, args)],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | (env or {}),
            cwd=cwd,
        )

    def finish(self, process, stdin=None):
        try:
            out, err = process.communicate(
                stdin.encode() if isinstance(stdin, str) else stdin, timeout=120
            )
        finally:
            process.kill()
        assert b"Traceback (most recent call last)" not in err, err.decode()
        return Outcome(process.returncode, out.decode(), err.decode())

    def configure(self, config):
        """Write the default config file, from TOML text or a dict."""
        self.config.parent.mkdir(parents=True, exist_ok=True)
        self.config.write_text(config if isinstance(config, str) else tomlkit.dumps(config))

    def seat(self, endpoint, *seats, chair=None, **settings):
        """Configure one profile on `endpoint`. A seat is a dict, or a model name that is also its family."""

        def table(seat):
            given = {"model": seat} if isinstance(seat, str) else seat
            return {"backend": "lab", "family": given.get("model", "")} | given

        profile = {"panelists": [table(seat) for seat in seats]} | (
            {"chair": table(chair)} if chair else {}
        )
        backends = {"lab": {"type": "openai", "base_url": endpoint.url}} | settings.pop(
            "backends", {}
        )
        self.configure(settings | {"backends": backends, "profiles": {"panel": profile}})
