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

OUTPUT_LIMIT = 16 * 1024 * 1024
_STDERR_TAIL = 64 * 1024
_GRACE_SECONDS = 0.1
_DRAIN_STEPS = 10  # of that length; a helper that left the group can hold a pipe open for ever

Argv = Sequence[str | Path]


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
    argv: Argv,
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

    `on_start` gets the process ID. `on_output` sees stdout chunk by chunk, on another thread. With `stdout_to`, stdout
    goes straight to that file, uncapped. `guard` ends the group even if this process is killed outright; it costs a
    second, idle process, and a program that cannot start is then reported by `never_started`.
    """
    with ExitStack() as stack:
        token = stack.enter_context((cancel or Cancel()).within(timeout))
        if token.reason:
            return Finished(-1, b"", b"", token.reason)
        if guard and sys.platform != "win32":
            # The program starts only once the first line of stdin says that its watcher is in place.
            argv, stdin = ["/bin/sh", "-c", 'read -r _ && exec "$@"', "sh", *argv], b"\n" + stdin
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            bufsize=0,
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            stdout=stdout_to or subprocess.PIPE,
            stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
            start_new_session=True,
        )
        out, err = bytearray(), bytearray()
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

        try:
            if guard:
                stack.enter_context(if_killed(["kill", "-s", "KILL", "--", f"-{child.pid}"]))
            if on_start:
                on_start(child.pid)
            if child.stdin:
                _start(_feed, child.stdin, stdin)
            pipes = ((child.stdout, keep_stdout), (child.stderr, keep_stderr))
            outputs = {os.fstat(pipe.fileno()).st_ino for pipe, _ in pipes if pipe}
            born = _birth(child.pid) if guard else None
            readers = [_start(_drain, pipe, keep) for pipe, keep in pipes if pipe]
            with token.calling(lambda: _end_tree(child, thorough=True)):
                child.wait()
            reason = token.reason if child.returncode else None
        finally:
            _end_tree(child, thorough=guard)
            child.wait()
        for reader in readers:
            if born is not None:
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


@contextmanager
def if_killed(argv: Argv) -> Iterator[None]:
    """Have a shell run `argv` if this process dies inside the block, where no `finally` could."""
    if sys.platform == "win32":
        yield
        return
    watcher = subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _ || "$@"', "sh", *argv],
        cwd="/",
        env={"PATH": os.defpath},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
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


def _end_tree(child: subprocess.Popen[bytes], *, thorough: bool) -> None:
    if sys.platform == "win32":
        subprocess.run(
            ["taskkill", "/F", "/T", "/PID", str(child.pid)], capture_output=True, check=False
        )
        return
    _kill([-child.pid, *(descendants(child.pid) if thorough else ())])


def _kill(pids: Iterable[int]) -> None:
    for pid in pids:
        # Any group that it leads, which holds what it forked just now.
        for target in dict.fromkeys((-abs(pid), pid)):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(target, signal.SIGKILL)


def _stat(pid: int) -> list[bytes]:
    """The fields of a process's /proc entry that follow its name."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()


def _pids() -> list[int]:
    return [int(entry.name) for entry in Path("/proc").glob("[0-9]*")]


def _birth(pid: int) -> int | None:
    with suppress(OSError, IndexError):
        return int(_stat(pid)[19])
    return None


def _writers(pipes: set[int], since: int) -> Iterator[int]:
    """Orphans that left the session, known by the pipes they inherited. An older process was only lent them."""
    names = {f"pipe:[{inode}]" for inode in pipes}
    for pid in _pids():
        if (_birth(pid) or -1) >= since:
            with suppress(OSError):
                ends = [
                    end for end in Path(f"/proc/{pid}/fd").iterdir() if os.readlink(end) in names
                ]
                if any(end.lstat().st_mode & stat.S_IWUSR for end in ends):
                    yield pid


def descendants(leader: int) -> set[int]:
    """A session leader, the rest of its session, and the children of any of these. Needs /proc."""
    children: dict[int, list[int]] = {}
    for pid in _pids():
        with suppress(OSError, ValueError):  # it has just ended
            _, parent, _, session = _stat(pid)[:4]
            children.setdefault(leader if int(session) == leader else int(parent), []).append(pid)
    found, pending = set(), [leader]
    while pending:
        generation = children.pop(pending.pop(), [])
        found.update(generation)
        pending += generation
    return found
