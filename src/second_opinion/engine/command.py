"""`--run`: the user's own command, whose result seats get as evidence."""

from pathlib import Path

from second_opinion import process
from second_opinion.engine.session import Session
from second_opinion.errors import InputError
from second_opinion.masking import mask, sanitize
from second_opinion.model.evidence import CommandRun
from second_opinion.model.reply import Event
from second_opinion.model.target import Target
from second_opinion.target.files import decode

_OUTPUT_LIMIT = 64 * 1024 * 1024
_KEPT = 8000
_STOPPED = {
    "timeout": "it ran out of time",
    "cancelled": "it was interrupted",
    "overflow": "it printed over 64 MB",
}


def run_command(session: Session, command: str, cwd: Path, target: Target) -> CommandRun:
    """It is the user's own, so it runs as they would run it: unconfined, in their folder, with their environment."""
    session.progress(Event("Command", "started"))
    try:
        done = process.run(
            ["sh", "-c", command],
            cwd=cwd,
            cancel=session.cancel,
            timeout=session.limits.timeout,
            limit=_OUTPUT_LIMIT,
            merge_stderr=True,
            guard=True,
        )
    except OSError as error:
        raise InputError(
            f"cannot start --run in {cwd}: {error.strerror}. It needs that folder, and `sh`."
        ) from error
    session.progress(Event("Command", "answered" if done.ok else "failed", f"exit {done.code}"))
    reviewed = {"index": "the staged files", "commit": f"commit {target.revision.commit[:7]}"}.get(
        target.revision.kind
    )
    reviewed = "the patch" if target.spec.kind == "patch" else reviewed
    return CommandRun(
        command=sanitize(command),
        tree="the working tree"
        + (f", which may differ from {reviewed} under review" if reviewed else ""),
        exit_code=done.code,
        stopped=_STOPPED[done.stopped] if done.stopped else "",
        output=last_of(decode(done.stdout[-64 * _KEPT :]), _KEPT),
    )


def last_of(output: str, kept: int) -> str:
    """Masked before it is cut, since half a key is not recognised."""
    output = mask(output)
    return output if len(output) <= kept else f"[earlier output left out]\n{output[-kept:]}"
