"""Tells a git hook whether it is run for a commit or a push, and what that holds."""

import os
from pathlib import Path

from second_opinion.cancel import Cancel
from second_opinion.model.options import TargetOptions
from second_opinion.target.project import Project
from second_opinion.target.pushed import Update, pushed_change, read_updates


def hook_targets(remote: str, stdin: bytes | None) -> list[TargetOptions]:
    """Return the staged change, or one target for each pushed ref that adds commits.

    `remote` is git's first argument to a pre-push hook, if it was passed on. `stdin` is None unless it was piped.
    """
    start, end, branch, named = (
        os.environ.get(f"PRE_COMMIT_{name}", "")
        for name in ("FROM_REF", "TO_REF", "LOCAL_BRANCH", "REMOTE_NAME")
    )
    if start and end and not named:  # pre-commit run --from-ref
        return [TargetOptions(range=f"{start}...{end}")]
    if end or branch:
        updates = [Update(end or branch, start)]
    elif not (updates := read_updates(stdin or b"")):
        if not remote and not _is_drained_push(stdin):
            return [TargetOptions(staged=True)]
        # Either nothing is pushed, or an earlier command in the hook has read the lines.
        updates = [Update("HEAD")]
    project = Project.find(Path(), cancel=Cancel())
    targets: list[TargetOptions] = []
    for update in updates:
        if (target := pushed_change(project, update, remote or named)) and target not in targets:
            targets.append(target)
    return targets


def _is_drained_push(stdin: bytes | None) -> bool:
    """Say whether this looks like a push's hook, whose input another program may have read.

    Git sets GIT_EXEC_PATH for every hook and GIT_INDEX_FILE for a commit's, and gives a push's hook a pipe.
    """
    return (
        stdin is not None and "GIT_EXEC_PATH" in os.environ and "GIT_INDEX_FILE" not in os.environ
    )
