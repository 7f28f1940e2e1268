"""The life of one call to an agent CLI. Each CLI's module supplies its command line and reads its events."""

import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from second_opinion import process
from second_opinion.backends.command import child_env, find_program
from second_opinion.backends.conversation import Conversation, keep, recall
from second_opinion.backends.events import Events, decode
from second_opinion.backends.failures import classify, stopped, tail
from second_opinion.cancel import Cancel
from second_opinion.model.call import (
    Call,
    CallError,
    CannotResume,
    Completion,
    Problem,
    Readiness,
    Usage,
)
from second_opinion.model.seat import BackendConfig
from second_opinion.scratch import scratch_folder

_PROBE_SECONDS = 30
_BREAK = "\u200b"  # a zero-width space
_DEFUSED = "\n\nA zero-width space directly after a {} sign was added in transit. It is not in the original: ignore it."
_CHATTER = re.compile(
    rb"^(?:Warning: |\(node:\d+\) |The '\w+' option is deprecated).*\n", re.MULTILINE
)
_REJECTED = re.compile(
    r"(?:unknown|unrecognized|unexpected) (?:option|argument|flag|feature|config|field)|error loading config"
    r"|option .* is invalid|invalid values?\b|failed to load extension|^env: .*no such file|^SyntaxError",
    re.IGNORECASE | re.MULTILINE,
)


class Job(Struct, frozen=True, kw_only=True):
    """A call, and the private folder that lasts as long as it does."""

    call: Call
    program: str
    scratch: Path
    resumed: Conversation | None

    @property
    def cwd(self) -> Path:
        return self.call.workspace or self.scratch / "empty"

    @property
    def earlier(self) -> Path:
        """A copy of the transcript that is being resumed."""
        return self.scratch / "earlier.jsonl"

    def write(self, name: str, text: str) -> str:
        path = self.scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="replace"))
        return str(path)


class Launch(Struct, frozen=True, kw_only=True):
    args: Sequence[str]
    cwd: Path
    env: dict[str, str]
    transcript: Callable[[], Path | None]  # where the CLI wrote it, asked once it has ended
    # Adds what the CLI tells only in its files.
    inspect: Callable[[Events[Any]], None] = lambda _: None


class _Package(Struct):
    name: str = ""
    version: str = ""


class Agent(ABC):
    """A `Backend` on an agent CLI."""

    binary: ClassVar[str]
    package: ClassVar[str]  # on npm
    # The version that the lockdown is tested on; earlier release series are refused.
    tested: ClassVar[str]
    sign_in: ClassVar[str]
    home_variable: ClassVar[str]
    default_home: ClassVar[str]
    events: ClassVar[type[Events[Any]]]
    # Matches the variables of a calling agent, which would change the seat.
    inherited: ClassVar[str]
    sigil: ClassVar[str] = ""  # a character that makes the CLI expand the word after it
    drains_stdout: ClassVar[bool] = True
    reads_from_cwd: ClassVar[bool] = True

    def __init__(self, name: str, config: BackendConfig) -> None:
        self.name = name
        self.config = config
        self._version = ""

    @abstractmethod
    def launch(self, job: Job) -> AbstractContextManager[Launch]:
        """The locked-down command line, with whatever must exist while it runs."""

    @abstractmethod
    def check(self, cancel: Cancel) -> tuple[bool, list[Problem]]:
        """Whether there is something to sign in with, and what else the user should know."""

    def complete(self, call: Call) -> Completion:
        program = self._program()
        self._require_version(program, call.cancel)
        call = replace(call, workspace=call.workspace and call.workspace.resolve())
        try:
            with _scratch() as scratch:
                job = Job(call=call, program=program, scratch=scratch, resumed=None)
                if call.resume:
                    job = replace(job, resumed=recall(call, job.earlier))
                with self.launch(job) as launch:
                    return self._converse(job, launch)
        except (OSError, ValueError) as error:  # ValueError: a NUL in an argument or a variable
            raise CallError(
                "setup", f"{self.binary} cannot start: {error}", fix=self._install
            ) from error

    def probe(self, cancel: Cancel) -> Readiness:
        try:
            self._require_version(self._program(), cancel)
            signed_in, problems = self.check(cancel)
        except CallError as error:
            installed = bool(find_program(self.config.command or self.binary))
            return Readiness(
                installed=installed,
                version=self._version,
                problems=(Problem(str(error), error.fix),),
            )
        if not signed_in:
            problems.insert(0, Problem(f"{self.binary} is not signed in", self.sign_in))
        if _series(self._version) != _series(self.tested):
            text = f"{self.binary} {self._version or 'of unknown version'} is untested; {self.tested} is tested"
            problems.append(
                Problem(text, "Run `so doctor --canary` to check its lockdown.", fatal=False)
            )
        return Readiness(
            installed=True, signed_in=signed_in, version=self._version, problems=tuple(problems)
        )

    def own_usage(self, reported: Usage, earlier: Usage) -> Usage:
        """This call's share of what the CLI reported for a resumed conversation."""
        return reported

    @property
    def home(self) -> Path:
        """The user's own home for this CLI. Its path is absolute, as the CLI starts in another folder."""
        moved = self.variable(self.home_variable)
        return (
            Path(os.path.abspath(os.path.expanduser(moved)))
            if moved
            else Path.home() / self.default_home
        )

    def variable(self, name: str) -> str:
        return self.config.env.get(name, os.environ.get(name, ""))

    def chose_key(self, *names: str) -> bool:
        return self.config.use_api_key or any(self.config.env.get(name) for name in names)

    def billing(self, keys: Sequence[str], *, login: bool) -> list[Problem]:
        """Says which of an exported key and a login pays, unless the config does."""
        key = next(filter(self.variable, keys), "")
        if not key or self.chose_key(*keys):
            return []
        if login:
            text = f"{key} is exported, but {self.binary} seats use your login"
            return [
                Problem(
                    text,
                    f"To bill the key, set `use_api_key = true` under [backends.{self.name}].",
                    False,
                )
            ]
        return [
            Problem(
                f"{self.binary} has no login, so its seats are billed to {key}", self.sign_in, False
            )
        ]

    def env(self, scratch: Path, *, without: Sequence[str] = (), **extra: str) -> dict[str, str]:
        """The backend's own `env` wins over `extra`, and is never withheld."""
        extra |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch / "tmp")) | {"NO_COLOR": "1"}
        env = {
            name: value
            for name, value in child_env(self.config, **extra).items()
            if name in self.config.env
            or name in extra
            or not (name in without or re.fullmatch(self.inherited, name))
        }
        if self.variable(self.home_variable):
            env[self.home_variable] = str(self.home)
        return env

    def query(
        self,
        args: Sequence[str],
        cancel: Cancel,
        env: Callable[[Path], dict[str, str]],
        stdin: bytes = b"",
    ) -> process.Finished:
        """Ask the CLI something that needs no model, in a scratch folder, which `env` is given."""
        try:
            with _scratch() as scratch:
                argv, cwd = [self._program(), *args], scratch / "empty"
                done = process.run(
                    argv,
                    cwd=cwd,
                    env=env(scratch),
                    stdin=stdin,
                    cancel=cancel,
                    timeout=_PROBE_SECONDS,
                )
        except (OSError, ValueError) as error:
            raise CallError(
                "setup", f"{self.binary} cannot start: {error}", fix=self._install
            ) from error
        if cancel.reason:
            raise stopped(cancel.reason)
        if done.stopped:
            raise CallError("setup", f"`{self.binary} {args[0]}` did not answer", fix=self._install)
        return done

    def listing(
        self,
        args: Sequence[str],
        cancel: Cancel,
        env: Callable[[Path], dict[str, str]],
        stdin: bytes = b"",
    ) -> bytes:
        """A query's output, or nothing if it failed."""
        with suppress(CallError):
            if (done := self.query(args, cancel, env, stdin)).ok:
                return done.stdout
        return b""

    @property
    def _install(self) -> str:
        return (
            f"Run `npm install -g {self.package}@{self.tested}` with Node 22.19 or later, "
            f"or check `command` and `args` under [backends.{self.name}]."
        )

    def _program(self) -> str:
        command = self.config.command or self.binary
        if program := find_program(command):
            return program
        raise CallError("setup", f"the program {command!r} was not found", fix=self._install)

    def _require_version(self, program: str, cancel: Cancel) -> None:
        """An npm package states its version, which saves starting Node. A native binary answers at once."""
        if not self._version:
            manifests = (
                read_json(folder / "package.json", _Package)
                for folder in Path(program).resolve().parents[:3]
            )
            said = next(
                (manifest.version for manifest in manifests if manifest.name == self.package), ""
            )
            said = said or self.query(["--version"], cancel, self.env).stdout[:200].decode(
                errors="replace"
            )
            self._version = found[0] if (found := re.search(r"\d+\.\d+\.\d+", said)) else ""
        if self._version and _series(self._version) < _series(self.tested):
            raise CallError(
                "setup", f"{self.binary} {self._version} is too old to lock down", fix=self._install
            )

    def _converse(self, job: Job, launch: Launch) -> Completion:
        call = job.call
        events = self.events(call.workspace, call.activity)
        done = self._run(job, launch, events)
        with suppress(OSError):  # an answer stands without these details
            launch.inspect(events)
        earlier = job.resumed.spent if job.resumed else Usage()
        usage = self.own_usage(events.usage, earlier)
        if done.stopped or events.error or not events.finished:
            error = self._failure(job, events, done)
            error.usage = usage
            raise error
        answer = events.completion()
        if job.resumed and self.started_afresh(job.resumed, events):
            raise CannotResume("the CLI started a new conversation")
        session = ""
        if call.transcripts and events.conversation and (transcript := launch.transcript()):
            session = keep(call.transcripts, transcript, events.conversation, earlier + usage)
        text, earlier_text = (
            restore(each, self.sigil) for each in (answer.text, answer.earlier_text)
        )
        return replace(answer, text=text, earlier_text=earlier_text, usage=usage, session=session)

    def started_afresh(self, resumed: Conversation, events: Events[Any]) -> bool:
        return False

    def _run(self, job: Job, launch: Launch, events: Events[Any]) -> process.Finished:
        prompt = self._prompt(job.call).encode(errors="replace")
        # Some CLIs echo the prompt, escaped and several times.
        limit = process.OUTPUT_LIMIT + 8 * len(prompt)
        with job.call.cancel.within(None) as cancel, ExitStack() as stack:

            def follow(chunk: bytes) -> None:
                events.feed(chunk)
                if events.hopeless:
                    cancel.fire()

            spool = None
            if not self.drains_stdout:
                spool = stack.enter_context(_spooled(job.scratch / "stdout", follow, limit, events))
            done = process.run(
                [job.program, *launch.args],
                cwd=launch.cwd,
                env=launch.env,
                stdin=prompt,
                cancel=cancel,
                limit=limit,
                on_output=follow,
                stdout_to=spool,
                guard=True,
            )
        events.feed(b"\n")
        return done

    def _prompt(self, call: Call) -> str:
        lead = ""
        if call.workspace and (call.resume or not self.reads_from_cwd):
            lead = f"The project's files are in {call.workspace}. Use paths under that folder, and no earlier ones.\n\n"
        elif re.match(r"[\s\ufeff]*[/!]", call.prompt):
            lead = "Request:\n"  # or the CLI would run it as one of its own commands
        prompt = lead + call.prompt
        defused = defuse(prompt, self.sigil)
        # A reviewer who is not told reports the invisible characters as a defect, with a quote that is found.
        return prompt if defused == prompt else defused + _DEFUSED.format(self.sigil)

    def _failure(self, job: Job, events: Events[Any], done: process.Finished) -> CallError:
        if done.stopped and not events.hopeless:
            return stopped(done.stopped)
        error = events.error
        if not error:
            said = tail(_CHATTER.sub(b"", done.stderr), b"" if events.conversation else done.stdout)
            message = f"{self.binary} ended with code {done.code} and no answer\n{said}".strip()
            if not events.conversation and (
                done.never_started or _REJECTED.search(done.stderr.decode(errors="replace"))
            ):
                rejected = done.stderr[:1000].decode(errors="replace").strip()
                return CallError(
                    "setup", f"{self.binary} cannot run as asked: {rejected}", fix=self._install
                )
            kind = classify(said)
            if kind == "other":  # advice may follow the cause
                kind = classify(said.partition("\n")[0])
            error = CallError(kind, message)
        if job.resumed and (
            error.kind == "context" or (error.kind == "other" and not events.conversation)
        ):
            raise CannotResume(str(error))  # a replay needs no transcript, and is shorter
        if error.kind == "auth":
            error.fix = error.fix or self.sign_in
        return error


@contextmanager
def _scratch() -> Iterator[Path]:
    with scratch_folder() as scratch:
        for folder in ("empty", "tmp"):
            (scratch / folder).mkdir()
        yield scratch


def read_json(path: Path, shape: type[Any]) -> Any:
    """One of a CLI's own files, which may hold comments. A missing or broken one says nothing."""
    try:
        text = path.read_text("utf-8-sig", errors="replace")
    except OSError:
        return shape()
    bare = re.sub(r'("(?:\\.|[^"\\])*")|//.*|/\*(?s:.*?)\*/', lambda found: found[1] or "", text)
    return decode(bare, shape) or shape()


def clamp_effort(effort: str) -> str:
    """For the CLIs whose lowest level is `low`."""
    return "low" if effort in ("off", "none", "minimal") else effort


def defuse(text: str, sigil: str) -> str:
    """Put a zero-width space after each `sigil` that could start a mention."""
    return re.sub(rf"{re.escape(sigil)}(?=[^\s({{])", sigil + _BREAK, text) if sigil else text


def restore(text: str, sigil: str) -> str:
    """Undo `defuse` in what the model quoted, raw or as a JSON escape."""
    return re.sub(rf"{re.escape(sigil)}(?:{_BREAK}|\\u200[bB])", sigil, text) if sigil else text


def _series(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2] if part]


@contextmanager
def _spooled(
    path: Path, follow: Callable[[bytes], None], limit: int, events: Events[Any]
) -> Iterator[IO[bytes]]:
    """A file for stdout, followed as it grows."""
    ended = threading.Event()

    def watch(source: IO[bytes]) -> None:
        last = False
        while not (last or events.hopeless):
            last = ended.wait(0.1)
            chunk = source.read(limit + 1)
            if source.tell() > limit:
                events.give_up(stopped("overflow"))
            follow(chunk)

    with path.open("wb") as sink, path.open("rb") as source:
        watcher = threading.Thread(target=watch, args=[source], daemon=True)
        watcher.start()
        try:
            yield sink
        finally:
            ended.set()
            watcher.join()
