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
    """Run the user's command as they would: unconfined, in their folder and environment."""
    session.progress(Event("Command", "started"))
    try:
        done = process.run(
            process.Script(command),
            cwd=cwd,
            cancel=session.cancel,
            timeout=session.limits.timeout,
            limit=_OUTPUT_LIMIT,
            merge_stderr=True,
            guard=True,
        )
    except OSError as error:
        raise InputError(
            f"cannot start --run in {cwd}: {error.strerror}. Check that the folder exists."
        ) from error
    session.progress(Event("Command", "answered" if done.ok else "failed", f"exit {done.code}"))
    return CommandRun(
        command=sanitize(command),
        tree=_where_it_ran(target),
        exit_code=done.code,
        stopped=_STOPPED[done.stopped] if done.stopped else "",
        output=last_of(decode(done.stdout[-64 * _KEPT :]), _KEPT),
    )


def _where_it_ran(target: Target) -> str:
    if target.spec.kind == "patch":
        reviewed = "the patch"
    elif target.revision.kind == "index":
        reviewed = "the staged files"
    elif target.revision.kind == "commit":
        reviewed = f"commit {target.revision.commit[:7]}"
    else:
        return "the working tree"
    return f"the working tree, which may differ from {reviewed} under review"


def last_of(output: str, kept: int) -> str:
    """Return the end of `output`, masked before the cut since half a key is not recognised."""
    output = mask(output)
    return output if len(output) <= kept else f"[earlier output left out]\n{output[-kept:]}"
