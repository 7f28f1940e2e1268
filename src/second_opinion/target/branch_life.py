"""Tells one life of a branch from that of an earlier branch with the same name, by git's reflog."""

import os
import re
from contextlib import suppress

from msgspec import Struct

from second_opinion.model.target import Checkout
from second_opinion.target.branches import RENAME, continues, is_ancestor
from second_opinion.target.project import Project

_RESTART = re.compile(r"\S+ \S+ branch: Reset to ")  # by `git switch -C`


class Moment(Struct, frozen=True):
    """A point in a branch's life."""

    checkout: Checkout
    entry: bytes = b""  # the newest of its reflog
    restart: bytes = b""  # the entry at which it was last started anew, if any
    log_size: int = 0
    log_time: int = 0
    head_log: int = 0  # the inode of HEAD's reflog, which `git gc` replaces along with the branch's


class BranchLife:
    """A branch's reflog, since it was created or last started anew."""

    def __init__(self, project: Project, checkout: Checkout) -> None:
        self._project = project
        self._entries: list[bytes] = []
        restart = b""
        ref = f"refs/heads/{checkout.branch}"
        if checkout.branch and checkout.commit:
            options = ("--walk-reflogs", "--date=unix", "--format=%H %gd %gs")
            listed = project.git.attempt("log", *options, ref, "--").stdout
            for line in listed.splitlines():
                self._entries.append(re.sub(rb" \S*@\{", b" {", line, count=1))
                if _RESTART.match(os.fsdecode(line)):
                    restart = self._entries[-1]
                    break
        stamp = (0, 0, 0)
        with suppress(OSError):
            log = (project.git_dir / "logs" / ref).stat()
            stamp = (log.st_size, log.st_mtime_ns, (project.git_dir / "logs/HEAD").stat().st_ino)
        self.now = Moment(checkout, self._entries[0] if self._entries else b"", restart, *stamp)

    def earlier_names(self) -> list[str]:
        renames = (RENAME.search(os.fsdecode(entry)) for entry in self._entries)
        return [rename[1] for rename in renames if rename]

    def includes(self, then: Moment) -> bool:
        """Say whether that moment belongs to this life of the branch."""
        now = self.now
        if not now.checkout.branch:
            return continues(self._project, then.checkout, now.checkout)
        if not then.entry:
            return not then.checkout.commit or is_ancestor(self._project, then.checkout.commit)
        # Entries are timed to the second, so a script can make the very same ones again.
        same_logs = (then.log_size, then.head_log) == (now.log_size, now.head_log)
        if now.restart not in (b"", then.restart):
            return False
        if same_logs and then.log_time != now.log_time:
            return False
        return then.entry in self._entries


def local_branches(project: Project, *filters: str) -> list[str]:
    listed = project.git("for-each-ref", "--format=%(refname:lstrip=2)", *filters, "refs/heads/")
    return os.fsdecode(listed).splitlines()


def only_branch_at(project: Project, commit: str) -> str:
    """Return the local branch whose tip is `commit`, or "" if there is none or several."""
    found = local_branches(project, f"--points-at={commit}")
    return found[0] if len(found) == 1 else ""


def previous_checkout(project: Project) -> Checkout | None:
    """Return the branch that was checked out before this one, if it is still there."""
    name = project.git.attempt("rev-parse", "--symbolic-full-name", "@{-1}").stdout
    ref = os.fsdecode(name).strip()
    commit = project.git.commit(ref) if ref.startswith("refs/heads/") else None
    return Checkout(ref.removeprefix("refs/heads/"), commit) if commit else None
