"""The one place that starts programs: each in a process group of its own, with a deadline and an output cap."""

import os
import signal
import stat
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Literal

from msgspec import Struct

from second_opinion.cancel import Cancel
from second_opinion.system import inherit, programs

OUTPUT_LIMIT = 16 * 1024 * 1024
_STDERR_TAIL = 64 * 1024
_GRACE_SECONDS = 0.1
_DRAIN_STEPS = 10  # of that length; a helper that left the group can hold a pipe open for ever

Argv = Sequence[str | Path]


class Script(Struct, frozen=True):
    """A command line that the user wrote, for their shell."""

    text: str


class Finished(Struct, frozen=True):
    code: int
    stdout: bytes
    stderr: bytes  # the last 64 KB
    stopped: Literal["cancelled", "timeout", "overflow"] | None  # why we ended it, if we did

    @property
    def ok(self) -> bool:
        return self.code == 0 and self.stopped is None

    @property
    def never_started(self) -> bool:
        """For a program that was run with `guard`."""
        return self.code in (126, 127)


def run(
    argv: Argv | Script,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    cancel: Cancel | None = None,
    timeout: float | None = None,
    limit: int = OUTPUT_LIMIT,
    on_output: Callable[[bytes], object] | None = None,
    on_start: Callable[[int], object] | None = None,
    stdout_to: IO[bytes] | None = None,
    merge_stderr: bool = False,
    guard: bool = False,
) -> Finished:
    """Run a program to its end, then end whatever it left behind. Raises OSError if it cannot start.

    A bare name is looked up only in the absolute entries of `env`'s PATH.

    `on_start` gets the process ID. `on_output` sees stdout chunk by chunk, on another thread. With `stdout_to`, stdout
    goes straight to that file, uncapped. `guard` ends the group even if this process is killed outright; it costs a
    second, idle process, and a program that cannot start is then reported by `never_started`.
    """
    with ExitStack() as stack:
        token = stack.enter_context((cancel or Cancel()).within(timeout))
        if token.reason:
            return Finished(-1, b"", b"", token.reason)
        env = programs.environment(env)
        try:
            line = (
                programs.shell_line(argv.text, env)
                if isinstance(argv, Script)
                else programs.command_line(argv, env)
            )
        except OSError as error:
            if not guard:
                raise
            return Finished(127, b"", str(error).encode(errors="replace"), None)
        if guard and sys.platform != "win32":
            # The program starts only once the first line of stdin says that its watcher is in place.
            line = ["/bin/sh", "-c", 'read -r _ && exec "$@"', "sh", *line]
            stdin = b"\n" + stdin
        child = subprocess.Popen(
            line,
            cwd=cwd,
            env=env,
            bufsize=0,
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            stdout=stdout_to or subprocess.PIPE,
            stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
            start_new_session=True,
            creationflags=_HELD_FOR_JOB,
        )
        out = bytearray()
        err = bytearray()
        listening = threading.Lock()

        def keep_stdout(chunk: bytes) -> None:
            if len(out) <= limit:
                out.extend(chunk)
            if len(out) > limit:
                token.fire()
            elif on_output:
                with listening:
                    on_output(chunk)

        def keep_stderr(chunk: bytes) -> None:
            err.extend(chunk)
            del err[:-_STDERR_TAIL]

        with _tree(child, guard=guard) as end_tree:
            if on_start:
                on_start(child.pid)
            if child.stdin:
                _start(_feed, child.stdin, stdin)
            pipes = ((child.stdout, keep_stdout), (child.stderr, keep_stderr))
            outputs = {os.fstat(pipe.fileno()).st_ino for pipe, _ in pipes if pipe}
            born = _birth(child.pid) if guard and sys.platform == "linux" else None
            readers = [_start(_drain, pipe, keep) for pipe, keep in pipes if pipe]
            with token.calling(end_tree):
                _wait(child)
            reason = token.reason if child.returncode else None
        for reader in readers:
            if sys.platform == "linux" and born is not None:
                reader.join(_GRACE_SECONDS)
                if reader.is_alive():
                    _kill(_writers(outputs, born))
            for _ in range(_DRAIN_STEPS):
                # Time spent in `on_output` does not count, or a slow one would cost the last output.
                with listening:
                    pass
                reader.join(_GRACE_SECONDS)
        return Finished(
            child.returncode, bytes(out), bytes(err), "overflow" if len(out) > limit else reason
        )


def start_python(
    args: Sequence[str], *, env: Mapping[str, str], descriptors: Sequence[int]
) -> subprocess.Popen[bytes]:
    """Start this Python again, on our streams and with `descriptors`, so that it can outlive us and our group.

    On Windows it shares our console until it leaves it, and stays in a job of our caller's that forbids leaving.
    """
    offered = [inherit.offer(descriptor) for descriptor in descriptors]
    if sys.platform == "win32":
        # A virtual environment's python.exe is a launcher, which would hold the streams open to the
        # end. This is how multiprocessing goes round it.
        python = getattr(sys, "_base_executable", sys.executable)
        if python != sys.executable:
            env = {**env, "__PYVENV_LAUNCHER__": sys.executable}
        flags = windows.detached_flags()
        if windows.has_console():
            flags &= ~windows.CREATE_NO_WINDOW
        return subprocess.Popen(
            [python, *args],
            env=env,
            stdin=0,
            stdout=1,
            stderr=2,
            startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": offered}),
            creationflags=flags,
        )
    # All that we inherited stays open, since an argument may name it, as `-f <(make)` does.
    return subprocess.Popen(
        [sys.executable, *args], env=env, close_fds=False, start_new_session=True
    )


@contextmanager
def if_killed(argv: Argv) -> Iterator[None]:
    """Have another process run `argv` if this one dies inside the block, where no `finally` could."""
    watcher = subprocess.Popen(
        [*_WATCHER, *argv],
        cwd=_WATCHER_FOLDER,
        env=programs.environment({"PATH": programs.safe_path({})}),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=_detached_flags(),
    )
    try:
        yield
    finally:
        watcher.communicate(b"\n")


def _start(function: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread


def _feed(pipe: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    with suppress(OSError), pipe:  # the program may exit without reading
        while rest:
            rest = rest[pipe.write(rest) :]


def _drain(pipe: IO[bytes], keep: Callable[[bytes], None]) -> None:
    with pipe:
        while chunk := pipe.read(65536):
            keep(chunk)


if sys.platform == "win32":
    from second_opinion.system import windows

    _HELD_FOR_JOB = windows.CREATE_SUSPENDED | windows.CREATE_NO_WINDOW
    _WATCH = "import os, sys; os.read(0, 1) or __import__('subprocess').call(sys.argv[1:])"
    _WATCHER = (sys.executable, "-I", "-S", "-c", _WATCH)
    _WATCHER_FOLDER = windows.system_folder()
    _detached_flags = windows.detached_flags

    @contextmanager
    def _tree(child: subprocess.Popen[bytes], *, guard: bool) -> Iterator[Callable[[], None]]:
        """Yield a function that ends the child and all it started. Leaving does too, and so does our death."""
        try:
            with windows.job_for(child.pid) as job:
                yield lambda: windows.end_job(job)
        finally:
            child.kill()  # it may never have joined the job
            child.wait()

    def _wait(child: subprocess.Popen[bytes]) -> None:
        while child.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                # Ctrl-C does not interrupt a wait, so it is heard between them.
                child.wait(_GRACE_SECONDS)

else:
    _HELD_FOR_JOB = 0
    _WATCHER = ("/bin/sh", "-c", 'read -r _ || "$@"', "sh")
    _WATCHER_FOLDER = "/"

    def _detached_flags() -> int:
        return 0

    @contextmanager
    def _tree(child: subprocess.Popen[bytes], *, guard: bool) -> Iterator[Callable[[], None]]:
        """Yield a function that ends the child and all it started. Leaving does too, and with `guard`, our death."""
        with ExitStack() as stack:
            try:
                if guard:
                    stack.enter_context(if_killed(["kill", "-s", "KILL", "--", f"-{child.pid}"]))
                yield lambda: _kill([-child.pid, *descendants(child.pid)])
            finally:
                _kill([-child.pid, *(descendants(child.pid) if guard else ())])
                child.wait()

    def _wait(child: subprocess.Popen[bytes]) -> None:
        child.wait()

    def _kill(pids: Iterable[int]) -> None:
        for pid in pids:
            # Any group that it leads holds what it forked just now.
            for target in dict.fromkeys((-abs(pid), pid)):
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(target, signal.SIGKILL)


def _stat(pid: int) -> list[bytes]:
    """Return the fields of a process's /proc entry that follow its name."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()


def _pids() -> list[int]:
    return [int(entry.name) for entry in Path("/proc").glob("[0-9]*")]


def _birth(pid: int) -> int | None:
    with suppress(OSError, IndexError):
        return int(_stat(pid)[19])
    return None


def _writers(pipes: set[int], since: int) -> Iterator[int]:
    """Yield the orphans that left the session, known by the pipes they inherited.

    An older process was only lent them.
    """
    names = {f"pipe:[{inode}]" for inode in pipes}
    for pid in _pids():
        if (_birth(pid) or -1) >= since:
            with suppress(OSError):
                ends = [
                    end for end in Path(f"/proc/{pid}/fd").iterdir() if os.readlink(end) in names
                ]
                if any(end.lstat().st_mode & stat.S_IWUSR for end in ends):
                    yield pid


def _listed_in_proc() -> Iterator[tuple[int, int, int]]:
    """Yield each process with its parent and its session."""
    for pid in _pids():
        with suppress(OSError, ValueError):  # it has just ended
            _, parent, _, session = _stat(pid)[:4]
            yield pid, int(parent), int(session)


def _listed_by_ps() -> list[tuple[int, int, int]]:
    """Return the same where there is no /proc, as on macOS."""
    listed: list[tuple[int, int, int]] = []
    if sys.platform != "win32":
        with suppress(OSError):  # a sandbox may forbid ps, and the group can still be ended
            for row in run(["/bin/ps", "-A", "-o", "pid=", "-o", "ppid="]).stdout.splitlines():
                pid, parent = map(int, row.split())
                with suppress(OSError):  # it has just ended
                    listed.append((pid, parent, os.getsid(pid)))
    return listed


def descendants(leader: int) -> set[int]:
    """Return a session leader, the rest of its session, and the children of any of these."""
    children: dict[int, list[int]] = {}
    for pid, parent, session in _listed_in_proc() if sys.platform == "linux" else _listed_by_ps():
        children.setdefault(leader if session == leader else parent, []).append(pid)
    found = set()
    pending = [leader]
    while pending:
        generation = children.pop(pending.pop(), [])
        found.update(generation)
        pending += generation
    return found
