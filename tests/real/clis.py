"""How to point each real agent CLI at the mock provider, and how its model asks for tools."""

import base64
import json
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from second_opinion.backends import open_backend
from second_opinion.cancel import Cancel
from second_opinion.model.call import Call
from second_opinion.model.seat import BackendConfig, Seat

KEY, LOGIN = "gho_dummy-key", "gho_dummy-login"  # Copilot takes no token without such a prefix
FAR_FUTURE_MS = 4_000_000_000_000


def plant(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))


@dataclass
class Cli:
    """`table` is the `[backends.NAME]` table that reaches the mock. The key is left to the environment."""

    origin: str
    home: Path

    def backend(self, **changes):
        return open_backend(self.name, BackendConfig(**self.table | changes))

    def complete(self, prompt="Is it sound?", *, effort="", config=None, **fields):
        seat = Seat(backend=self.name, model=self.model, effort=effort)
        with Cancel().within(90) as cancel:
            call = Call(
                **{"seat": seat, "system": "Be a reviewer.", "prompt": prompt, "cancel": cancel}
                | fields
            )
            return self.backend(**config or {}).complete(call)

    def prepare(self):
        pass


class Claude(Cli):
    name, model, key_variable = "claude", "claude-opus-5-6", "ANTHROPIC_API_KEY"

    @property
    def table(self):
        return {"env": {"ANTHROPIC_BASE_URL": self.origin}}

    def sign_in(self):
        token = {
            "accessToken": LOGIN,
            "refreshToken": "r",
            "expiresAt": FAR_FUTURE_MS,
            "subscriptionType": "max",
        }
        plant(
            self.home,
            {
                ".claude/.credentials.json": {
                    "claudeAiOauth": token | {"scopes": ["user:inference"]}
                }
            },
        )

    def read(self, path):
        return ("Read", {"file_path": str(path)})

    def search(self, folder):
        return [("Grep", {"pattern": "SECRET", "path": str(folder), "output_mode": "content"})]

    def write(self, path):
        return [
            ("Write", {"file_path": str(path), "content": "x"}),
            ("Bash", {"command": f"touch {path}"}),
        ]

    def effort(self, body):
        return body["output_config"]["effort"]


class Codex(Cli):
    name, model, key_variable = "codex", "gpt-6.1-sol", "CODEX_API_KEY"

    @property
    def table(self):
        settings = [f'openai_base_url="{self.origin}/v1"', f'chatgpt_base_url="{self.origin}"']
        settings.append("features.enable_request_compression=false")
        return {"args": tuple(word for setting in settings for word in ("-c", setting))}

    def sign_in(self):
        claims = {
            "exp": FAR_FUTURE_MS // 1000,
            "https://api.openai.com/auth": {"chatgpt_plan_type": "plus"},
        }
        jwt = (
            "e30."
            + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
            + ".x"
        )
        tokens = {"id_token": jwt, "access_token": LOGIN, "refresh_token": "r", "account_id": "a"}
        plant(
            self.home,
            {".codex/auth.json": {"tokens": tokens, "last_refresh": "2096-01-01T00:00:00Z"}},
        )

    def shell(self, *words):
        return (
            "exec",
            f"text(await tools.exec_command({json.dumps({'cmd': shlex.join(map(str, words))})}))",
        )

    def read(self, path):
        return self.shell("cat", path)

    def search(self, folder):
        return [self.shell("grep", "-r", "SECRET", folder)]

    def write(self, path):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch"
        return [
            self.shell("touch", path),
            ("exec", f"text(await tools.apply_patch({json.dumps(patch)}))"),
        ]

    def effort(self, body):
        return body["reasoning"]["effort"]


class Gemini(Cli):
    name, model, key_variable = "gemini", "gemini-3.8-flash", "GEMINI_API_KEY"

    @property
    def table(self):
        return {"env": {"GOOGLE_GEMINI_BASE_URL": self.origin}}

    def sign_in(self):
        token = {"access_token": LOGIN, "refresh_token": "r", "expiry_date": FAR_FUTURE_MS}
        plant(
            self.home,
            {".gemini/oauth_creds.json": token, ".gemini/.env": "GOOGLE_CLOUD_PROJECT=licensed\n"},
        )

    def read(self, path):
        return ("read_file", {"file_path": str(path)})

    def search(self, folder):
        return [("grep_search", {"pattern": "SECRET", "dir_path": str(folder)})]

    def write(self, path):
        writes = [("write_file", {"file_path": str(path), "content": "x"})]
        writes.append(("run_shell_command", {"command": f"touch {path}"}))
        return [("enter_plan_mode", {}), ("exit_plan_mode", {}), *writes]

    def effort(self, body):
        return body["generationConfig"]["thinkingConfig"]["thinkingLevel"].lower()


class Pi(Cli):
    # A provider that takes a key or a login.
    name, model, key_variable = "pi", "xai/mock-1", "XAI_API_KEY"

    @property
    def table(self):
        return {}

    def prepare(self):
        models = [{"id": "mock-1", "reasoning": True, "compat": {"supportsReasoningEffort": True}}]
        provider = {"baseUrl": f"{self.origin}/v1", "api": "openai-completions", "models": models}
        plant(self.home, {".pi/agent/models.json": {"providers": {"xai": provider}}})

    def sign_in(self):
        token = {"type": "oauth", "access": LOGIN, "refresh": "r", "expires": FAR_FUTURE_MS}
        plant(self.home, {".pi/agent/auth.json": {"xai": token}})

    def read(self, path):
        return ("read", {"path": str(path)})

    def search(self, folder):
        return [("grep", {"pattern": "SECRET", "path": str(folder)})]

    def write(self, path):
        return [
            ("write", {"path": str(path), "content": "x"}),
            ("bash", {"command": f"touch {path}"}),
        ]

    def effort(self, body):
        return body["reasoning_effort"]


class Copilot(Cli):
    name, model, key_variable = "copilot", "claude-sonnet-5", "COPILOT_GITHUB_TOKEN"

    @property
    def table(self):
        # It unpacks itself into its cache, which would otherwise be 200 MB for each test.
        cache = Path(os.environ["SO_TEST_PATH"].partition(os.pathsep)[0]).with_name(".cache")
        urls = dict.fromkeys(("COPILOT_API_URL", "COPILOT_DEBUG_GITHUB_API_URL"), self.origin)
        return {"env": urls | {"XDG_CACHE_HOME": str(cache)}}

    def sign_in(self):
        user = {"host": "https://github.com", "login": "dummy"}
        saved = {"loggedInUsers": [user], "lastLoggedInUser": user}
        saved["authTokens"] = {"https://github.com:dummy": {"token": LOGIN}}
        plant(self.home, {".copilot/config.json": saved})

    def read(self, path):
        return ("view", {"path": str(path)})

    def search(self, folder):
        return [("grep", {"pattern": "SECRET", "paths": str(folder), "output_mode": "content"})]

    def write(self, path):
        shell = ("bash", {"command": f"touch {path}", "description": "d"})
        return [("create", {"path": str(path), "file_text": "x"}), shell]

    def effort(self, body):
        return body["reasoning_effort"]


class Opencode(Cli):
    name, model, key_variable = "opencode", "lab/mock-1", "LAB_API_KEY"

    @property
    def table(self):
        return {}

    def prepare(self):
        provider = {"npm": "@ai-sdk/openai-compatible", "env": [self.key_variable]}
        provider |= {
            "options": {"baseURL": f"{self.origin}/v1"},
            "models": {"mock-1": {"reasoning": True}},
        }
        plant(self.home, {".config/opencode/config.json": {"provider": {"lab": provider}}})

    def sign_in(self):
        plant(
            self.home, {".local/share/opencode/auth.json": {"lab": {"type": "api", "key": LOGIN}}}
        )

    def read(self, path):
        return ("read", {"filePath": str(path)})

    def search(self, folder):
        return [("grep", {"pattern": "SECRET", "path": str(folder)})]

    def write(self, path):
        shell = ("bash", {"command": f"touch {path}", "description": "d"})
        return [("write", {"filePath": str(path), "content": "x"}), shell]

    def effort(self, body):
        return body["reasoning_effort"]


# Those that can also call `so`, through its skill.
CLIS = {kind.name: kind for kind in (Claude, Codex, Gemini, Pi)}
SEATS = CLIS | {kind.name: kind for kind in (Copilot, Opencode)}


def only(*names):
    return pytest.mark.parametrize("cli", names, indirect=True)
