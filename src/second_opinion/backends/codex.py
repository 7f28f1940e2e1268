"""Codex as a seat."""

import json
import os
import re
import shlex
import shutil
import sys
import tomllib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from second_opinion.backends.agent import Agent, clamp_effort, read_json
from second_opinion.backends.agent_process import Job, Launch
from second_opinion.backends.codex_denials import denials
from second_opinion.backends.conversation import Conversation
from second_opinion.backends.events import Events, decode, failure
from second_opinion.backends.failures import tail
from second_opinion.cancel import Cancel
from second_opinion.model.call import (
    DEPTH_VARIABLE,
    Call,
    CallError,
    CannotResume,
    Completion,
    Problem,
    Traits,
    Usage,
)
from second_opinion.model.seat import Seat
from second_opinion.system import disk

_KEY = "CODEX_API_KEY"
_MAX_PROMPT = 1_000_000  # it refuses more than 2**20 characters, and defused mentions add some
_FEATURES_OFF = "plugins apps hooks goals image_generation view_image sleep_tool shell_snapshot"
_LOCKDOWN = (
    'approval_policy="never"',
    'web_search="disabled"',
    "project_doc_max_bytes=0",
    "agents.enabled=false",
    "analytics.enabled=false",
    "skills.include_instructions=false",
    "skills.bundled.enabled=false",
    "include_permissions_instructions=false",
    'shell_environment_policy.inherit="core"',
    f'shell_environment_policy.set.{DEPTH_VARIABLE}="1"',
    "allow_login_shell=false",
    "tools.experimental_request_user_input.enabled=false",
    "features.unbounded_connection_retries=false",
    *(f"features.{name}=false" for name in _FEATURES_OFF.split()),
)
_NO_TOOLS = ("features.shell_tool=false", "include_environment_context=false")
# Its Windows sandboxes need to read the whole disk, and refuse our profile.
_CAN_CONFINE = sys.platform != "win32"
# With no environment to act in, no tool touches a file. Else `apply_patch`, which cannot be
# switched off, would tell whether a line is in any file.
_NO_ENVIRONMENT = {"CODEX_EXEC_SERVER_URL": "none"}
_UNCONFINED = Problem(
    "codex cannot be confined on Windows, so its seats get no file tools, and see only the prompt",
    "For file access, run so in WSL 2, or seat the model with `-w openai:MODEL`.",
    fatal=False,
)
_SANDBOX_FIX = (
    "Make `codex sandbox -- true` work (on Linux it needs user namespaces), or pass --no-repo."
)
_READERS = {"cat", "sed", "head", "tail", "nl", "awk", "grep", "rg", "bat", "less", "more"}


class _Item(Struct):
    type: str = ""
    text: str = ""
    command: str = ""
    aggregated_output: str = ""
    exit_code: int | None = None


class _Tokens(Struct):
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0


class _Error(Struct):
    message: str = ""


class _Event(Struct):
    type: str
    thread_id: str = ""
    message: str = ""
    item: _Item = field(default_factory=_Item)
    usage: _Tokens = field(default_factory=_Tokens)
    error: _Error = field(default_factory=_Error)


class CodexEvents(Events[_Event]):
    shape = _Event

    def take(self, event: _Event) -> None:
        match event.type, event.item.type:
            case "thread.started", _:
                self.conversation = event.thread_id
                self.activity("thinking")
            case "item.completed", "agent_message":
                self.start_over(event.item.text)
            case "item.completed", "command_execution":
                self._command(event.item)
            case "turn.completed", _:
                self.finished = True
                self.usage = Usage(
                    event.usage.input_tokens,
                    event.usage.output_tokens,
                    event.usage.cached_input_tokens,
                )
            case "turn.failed", _:
                self.finished = True
                self.cut_off = bool(self.parts) and "max_output_tokens" in event.error.message
                self.error = None if self.cut_off else _failure(event.error.message)
            case "error", _:
                # Its retries cannot be set. Those for a lost connection go on: they end in a change of transport.
                said = re.fullmatch(r"Reconnecting\W+2/\d+ \((.*)\)", event.message)
                if said and re.search("high demand|status 529", said[1]):
                    self.give_up(_failure(said[1]))

    def _command(self, item: _Item) -> None:
        if item.exit_code and item.aggregated_output.startswith(("bwrap: ", "sandbox-exec: ")):
            self.give_up(_no_sandbox(item.aggregated_output))
        for path in self._named_files(item.command) or [""]:
            self.tool_started(path, path)
            self.tool_ended(path, ok=item.exit_code == 0)

    def _named_files(self, command: str) -> list[str]:
        """The workspace's files that a shell command gives to a reading program."""
        try:
            lexer = shlex.shlex(shlex.split(command)[-1], posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            words = list(lexer)
        except (ValueError, IndexError):
            return []
        files, reading = [], False
        for word in words:
            if (
                reading
                and self.workspace
                and self.inside(word)
                and os.path.isfile(self.workspace / word)
            ):
                files.append(word)
            reading = word in _READERS or (reading and word not in (";", "|", "&&", "||"))
        return files


def _failure(message: str) -> CallError:
    return CallError("refused", message) if "content_filter" in message else failure(message)


def _no_sandbox(said: str) -> CallError:
    return CallError(
        "setup", f"codex's sandbox cannot start: {said.strip()[:1000]}", fix=_SANDBOX_FIX
    )


class _Model(Struct):
    slug: str
    visibility: str = ""
    priority: int = 0


class _Catalog(Struct):
    models: list[_Model] = []


class Codex(Agent):
    binary = "codex"
    package = "@openai/codex"
    tested = "0.177.4"
    sign_in = "Run `codex login`, or export CODEX_API_KEY."
    home_variable = "CODEX_HOME"
    default_home = ".codex"
    events = CodexEvents
    inherited = r"CODEX_(?!HOME|API_KEY|ACCESS_TOKEN|CA_).*"
    sigil = "$"
    _sandbox_works = False
    _behind_shim = ""  # the native binary, when a version manager or a script stands before it

    def traits(self, seat: Seat) -> Traits:
        stored = read_json(self.home / "auth.json", dict)
        metered = self._bills_key or bool(stored.get("OPENAI_API_KEY") and not stored.get("tokens"))
        return Traits(
            recipient="OpenAI",
            reads_files=_CAN_CONFINE,
            unconfined=not _CAN_CONFINE,
            max_prompt_bytes=_MAX_PROMPT,
            metered=metered,
        )

    def complete(self, call: Call) -> Completion:
        """Without a sandbox Codex reads nothing and still answers, so the sandbox is tried beside the first call."""
        if not _CAN_CONFINE:
            call = replace(call, workspace=None)
        if call.workspace and not self._sandbox_works and _is_shim(self._program()):
            self._try_sandbox(call.cancel)  # the call needs what this finds out
        if self._sandbox_works or not call.workspace:
            return super().complete(call)
        with call.cancel.within(None) as cancel, ThreadPoolExecutor(1) as pool:
            trial = pool.submit(self._try_sandbox, call.cancel)
            trial.add_done_callback(lambda done: cancel.fire() if done.exception() else None)
            try:
                answer = super().complete(replace(call, cancel=cancel))
            except CallError as error:
                if error.kind == "cancelled":
                    trial.result()
                raise
            trial.result()
            return answer

    @contextmanager
    def launch(self, job: Job) -> Iterator[Launch]:
        call = job.call
        profile = ['sandbox_mode="read-only"']
        if _CAN_CONFINE:
            profile = _profile(
                self._behind_shim or job.program, call.private, (job.cwd, job.scratch)
            )
        settings = [*_LOCKDOWN, *profile, *(() if call.workspace else _NO_TOOLS)]
        settings.append(
            f"model_instructions_file={_toml(job.write('system.md', call.system or 'Answer the user.'))}"
        )
        if call.seat.effort:
            settings.append(f"model_reasoning_effort={_toml(clamp_effort(call.seat.effort))}")
        args = [
            "exec",
            "--json",
            "--skip-git-repo-check",
            "--ignore-user-config",
            "--ignore-rules",
            "-C",
            str(job.cwd),
        ]
        if call.seat.model:
            args += ["-m", call.seat.model]
        if call.schema:
            args += ["--output-schema", job.write("schema.json", json.dumps(call.schema))]

        with self._private_home(job.scratch) as home:
            if not home:
                if job.resumed:
                    raise CannotResume("the login cannot be shared with a private home")
                args.append("--ephemeral")
                settings.append(f"cli_auth_credentials_store={_toml(self._store)}")
            elif job.resumed:
                folder = home / "sessions/2000/01/01"
                folder.mkdir(parents=True)
                job.earlier.rename(folder / f"rollout-2000-01-01T00-00-00-{job.resumed.id}.jsonl")
            env = self.env(job.scratch, without=() if self._bills_key else (_KEY,))
            if not call.workspace:
                env |= _NO_ENVIRONMENT

            def transcript() -> Path | None:
                return next(home.glob("sessions/**/rollout-*.jsonl"), None) if home else None

            yield Launch(
                args=[
                    *args,
                    *_overrides(settings),
                    *self.config.args,
                    *(("resume", job.resumed.id) if job.resumed else ()),
                    "-",
                ],
                cwd=job.cwd,
                env=env | {self.home_variable: str(home or self.home)},
                transcript=transcript,
                inspect=lambda events: _read_rollout(transcript(), events),
            )

    def own_usage(self, reported: Usage, earlier: Usage) -> Usage:
        return Usage(
            max(0, reported.input_tokens - earlier.input_tokens),
            max(0, reported.output_tokens - earlier.output_tokens),
            max(0, reported.cached_tokens - earlier.cached_tokens),
        )

    def started_afresh(self, resumed: Conversation, events: Events[Any]) -> bool:
        return events.conversation != resumed.id

    def check(self, cancel: Cancel) -> tuple[bool, list[Problem]]:
        login = (self.home / "auth.json").is_file()
        if not login and self._store != "file":
            login = self.query(["login", "status"], cancel, self.env).ok
        problems = self.billing([_KEY], login=login)
        config = self._user_config()
        for key in ("model_provider", "openai_base_url"):
            if config.get(key, "openai") != "openai" and not any(
                key in arg for arg in self.config.args
            ):
                text = f"seats do not load codex's config.toml, so they ignore its {key} and call OpenAI"
                problems.append(
                    Problem(
                        text,
                        f"Pass it with -c in `args` under [backends.{self.name}].",
                        fatal=False,
                    )
                )
        if self._store != "file" and (self.home / "AGENTS.md").is_file():
            text = "with the login in a keyring, codex seats read your AGENTS.md"
            problems.append(
                Problem(
                    text, 'Set cli_auth_credentials_store = "file" and sign in again.', fatal=False
                )
            )
        problems += self._sandbox_problems(cancel)
        return login or bool(self.variable(_KEY) or self.variable("CODEX_ACCESS_TOKEN")), problems

    def models(self, cancel: Cancel) -> list[str]:
        catalog = (
            decode(self.listing(["debug", "models", "--bundled"], cancel, self._bare_env), _Catalog)
            or _Catalog()
        )
        return [
            model.slug
            for model in sorted(catalog.models, key=lambda m: m.priority)
            if model.visibility == "list"
        ]

    def _sandbox_problems(self, cancel: Cancel) -> list[Problem]:
        if not _CAN_CONFINE:
            return [_UNCONFINED]
        try:
            self._try_sandbox(cancel)
        except CallError as error:
            return [Problem(str(error), error.fix)]
        return []

    def _user_config(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return tomllib.loads((self.home / "config.toml").read_text("utf-8-sig"))
        return {}

    @property
    def _store(self) -> str:
        return str(self._user_config().get("cli_auth_credentials_store", "file"))

    @property
    def _bills_key(self) -> bool:
        # In doubt, bill no key.
        login = self._store != "file" or (self.home / "auth.json").is_file()
        return bool(self.variable(_KEY)) and (self.chose_key(_KEY) or not login)

    @contextmanager
    def _private_home(self, scratch: Path) -> Iterator[Path | None]:
        """A home without the user's instructions, skills and history; None if the login cannot follow.

        A token refresh writes through the link. A copy would leave the user holding a spent token.
        """
        home, login = scratch / "home", self.home / "auth.json"
        link = home / login.name
        home.mkdir()
        with suppress(OSError):  # saves a request at start-up
            shutil.copy(self.home / "models_cache.json", home)
        if self._bills_key or (self._store == "file" and not login.exists()):
            yield home
            return
        if self._store == "file":
            with suppress(OSError):  # on Windows, the two may be on different drives
                disk.link_file(link, login)
        if not link.exists():
            yield None
            return
        linked = link.stat().st_ino
        try:
            yield home
        finally:
            # A release that saves by renaming has replaced the link.
            if link.is_file() and not link.is_symlink() and link.stat().st_ino != linked:
                login.write_bytes(link.read_bytes())

    def _bare_env(self, scratch: Path) -> dict[str, str]:
        """Out of reach of the user's config, which may be broken."""
        (scratch / "home").mkdir()
        return self.env(scratch) | {self.home_variable: str(scratch / "home")}

    def _try_sandbox(self, cancel: Cancel) -> None:
        self._require_version(self._program(), cancel)
        for _ in range(2):
            profile = _overrides(_profile(self._behind_shim or self._program()))
            done = self.query(["sandbox", *profile, "--", "true"], cancel, self._bare_env)
            if done.ok:
                self._sandbox_works = True
                return
            said = tail(done.stderr, done.stdout)
            if not (unreachable := re.search(r"bwrap: execvp (/.+): No such file", said)):
                break
            self._behind_shim = unreachable[1]
        raise _no_sandbox(said)


def _is_shim(program: str) -> bool:
    path = Path(program).resolve()
    if "node_modules" in path.parts:
        return False
    with suppress(OSError), path.open("rb") as file:
        return not path.name.startswith("codex") or file.read(2) == b"#!"
    return True


def _profile(program: str, private: Sequence[Path] = (), needed: Sequence[Path] = ()) -> list[str]:
    """Read access to the workspace and the system's programs. `-s read-only` would replace this, and read anywhere."""
    path = Path(program).resolve()
    # The sandbox starts Codex's native binary again. Under npm that is in a package beside or below the launcher's.
    packages = next(
        (folder for folder in reversed(path.parents) if folder.name == "node_modules"), None
    )
    beside = (
        path.parent.parent / "codex-path",
        path.parent.parent / "codex-resources",
        path.parent / "node_modules",
    )
    own = [packages] if packages else [path, *beside]
    grants = "".join(f'{_toml(str(folder))}="read",' for folder in own if folder.exists())
    grants += "".join(f'{_toml(str(place))}="deny",' for place in denials(private, [*own, *needed]))
    workspace = '":workspace_roots"={"."="read",".git"="deny","**/.env"="deny"}'
    return [
        'default_permissions="review"',
        f'permissions.review.filesystem={{glob_scan_max_depth=8,":minimal"="read",{grants}{workspace}}}',
    ]


def _overrides(settings: list[str]) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _read_rollout(rollout: Path | None, events: Events[Any]) -> None:
    """Only the transcript names the model, and counts the tokens of a turn that failed."""
    for line in rollout.read_bytes().splitlines() if rollout else ():
        match decode(line, dict):
            case {"type": "turn_context", "payload": {"model": str(model)}}:
                events.model = model
            case {"payload": {"type": "token_count", "info": {"total_token_usage": dict(total)}}}:
                used = decode(json.dumps(total), _Tokens)
                if used and used.input_tokens > events.usage.input_tokens:
                    events.usage = Usage(
                        used.input_tokens, used.output_tokens, used.cached_input_tokens
                    )
