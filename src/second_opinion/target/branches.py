"""What is checked out, and whether it holds the work that an earlier checkout held."""

import os
import re
from datetime import datetime
from typing import NamedTuple

from second_opinion.model.target import Checkout
from second_opinion.target.git import Background
from second_opinion.target.project import Project

_REFLOG_ENTRIES = 2000
_ENTRY = re.compile(r"(?m)^(\w+) \S*@\{(\d+)\} ?(.*)$")
_SWITCH = re.compile(r"checkout: moving from (\S+) to (\S+)")
RENAME = re.compile(r"Branch: renamed refs/heads/(\S+) to refs/heads/(\S+)")
_HASH = re.compile(r"[0-9a-f]{40,64}")


class _Move(NamedTuple):
    """One entry of HEAD's reflog."""

    before: str
    after: str
    time: int
    subject: str


def checked_out(project: Project) -> Checkout | None:
    """Return None outside a repository."""
    if not project.in_git:
        return None
    commit = Background(lambda: project.git.commit("HEAD") or "")
    ref = project.git.attempt("symbolic-ref", "--quiet", "HEAD").stdout
    return Checkout(os.fsdecode(ref).rstrip("\n").removeprefix("refs/heads/"), commit.result())


def checked_out_at(project: Project, time: datetime) -> Checkout | None:
    """Return what was left at the first switch to another commit since `time`, or None if there was none."""
    for move in reversed(_moves(project)):
        switch = _SWITCH.fullmatch(move.subject)
        if switch and move.before != move.after and move.time >= int(time.timestamp()):
            return Checkout(_branch(switch[1]), move.before)
    return None


def continues(project: Project, then: Checkout, now: Checkout) -> bool:
    """Say whether `now` is `then`'s branch, or was reached by renames and by switches that changed no file."""
    if then == now or (then.branch and then.branch == now.branch):
        return True
    branch = now.branch
    for move in _moves(project):
        if not branch and not then.branch and move.after == then.commit:
            return True
        if (rename := RENAME.fullmatch(move.subject)) and rename[2] == branch:
            branch = rename[1]
        elif switch := _SWITCH.fullmatch(move.subject):
            if move.before != move.after or (branch and switch[2] != branch):
                return False
            branch = _branch(switch[1])
        if branch and branch == then.branch:
            return True
    return False


def is_rebasing(project: Project) -> bool:
    return any((project.git_dir / name).is_dir() for name in ("rebase-merge", "rebase-apply"))


def is_ancestor(project: Project, commit: str, of: str = "HEAD") -> bool:
    return project.git.attempt("merge-base", "--is-ancestor", commit, of).ok


def _branch(name: str) -> str:
    return "" if _HASH.fullmatch(name) else name


def _moves(project: Project) -> list[_Move]:
    """List the reflog's moves, newest first. There are none where git keeps no reflog."""
    options = (
        "--walk-reflogs",
        f"--max-count={_REFLOG_ENTRIES}",
        "--date=unix",
        "--format=%H %gd %gs",
    )
    entries = _ENTRY.findall(os.fsdecode(project.git.attempt("log", *options, "HEAD", "--").stdout))
    earlier = [*(commit for commit, _, _ in entries[1:]), ""]
    return [
        _Move(before, after, int(time), subject)
        for before, (after, time, subject) in zip(earlier, entries, strict=False)
    ]
