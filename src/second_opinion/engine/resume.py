"""What every command that goes on from a stored run does first."""

import os
from functools import cached_property
from pathlib import Path

from second_opinion.engine.job import Job
from second_opinion.errors import HistoryError, UsageError
from second_opinion.history.lookup import find_run
from second_opinion.history.recorder import Recorder
from second_opinion.history.records import Start
from second_opinion.history.run import StoredRound
from second_opinion.model.options import Options
from second_opinion.model.reply import Answer, Conversation
from second_opinion.model.target import Checkout, Target
from second_opinion.nesting import refuse_if_nested
from second_opinion.target import branches
from second_opinion.target.again import collect_again, reads_checkout
from second_opinion.target.files import safe_path_text
from second_opinion.target.vanished import how_it_vanished


class Resumed:
    """The run's own panel, folder and config, and its finished rounds."""

    def __init__(self, reference: str, options: Options, command: str = "") -> None:
        """`command` started the runs that the caller can continue; a follow-up gives none, and continues any."""
        refuse_if_nested()
        if any(options.get(name) for name in ("profile", "seats", "chair", "no_chair")):
            raise UsageError("a run keeps its panel. Start a new run to seat another.")
        self.run = find_run(reference, options.get("cwd"), command)
        # A round that builds on the last one's findings may overlap no other.
        self.exclusive = bool(command)
        header = self.run.header
        rounds = self.run.rounds()
        states = [each.state() for each in rounds]
        self.finished = [
            each for each, state in zip(rounds, states, strict=True) if state == "finished"
        ]
        self._next = rounds[-1].number + 1 if rounds else 1
        if "running" in states and (self.exclusive or not self.finished):
            raise HistoryError(
                f"run {self.run.id} is still running. Wait for it with `so runs wait {self.run.id}`."
            )
        if not self.finished:
            raise HistoryError(f"run {self.run.id} failed before it had a result. Start a new run.")
        if header.config and not options.get("config") and not os.path.exists(header.config):
            # The defaults could send the code to another place than the run's own backends of the same names.
            raise HistoryError(
                f"run {self.run.id} used {header.config}, which is gone. Name a config with --config."
            )
        defaults = Options(config=options.get("config") or header.config, cwd=Path(header.dir))
        self.job = Job(options | defaults)
        self.job.panel = header.panel

    def latest(self, stored: str) -> StoredRound | None:
        """The last finished round that kept `stored`."""
        return next((each for each in reversed(self.finished) if each.has(stored)), None)

    @cached_property
    def checkout(self) -> Checkout | None:
        """Where the run last read its target. The oldest runs did not record that, so git's reflog is asked."""
        starts = [each.read("start", Start) for each in self.finished]
        start = next(each for each in reversed(starts) if each.command not in ("followup", "cross"))
        if start.checkout or not self.job.project.in_git:
            return start.checkout
        return branches.checked_out_at(self.job.project, start.time)

    def require_folder(self) -> None:
        if not self.job.cwd.is_dir():
            checkout = self.run.header.checkout
            where = f"{self.job.cwd} on {checkout.name}" if checkout else self.job.cwd
            raise HistoryError(
                f"run {self.run.id} was made in {where}, which is gone. Restore it, or start a new run."
            )

    def has_left_its_branch(self) -> bool:
        then, now = self.checkout, self.job.checkout
        return bool(then and now and not branches.continues(self.job.project, then, now))

    def require_branch(self, target: Target) -> None:
        """Refuse to read another branch's files as the run's own."""
        then, now, project = self.checkout, self.job.checkout, self.job.project
        if not now or not reads_checkout(project, target, then, now):
            return
        if then and then.branch and not now.branch and branches.is_rebasing(project):
            raise HistoryError(
                f"run {self.run.id} is about {safe_path_text(then.name)}, and a rebase is under way. Finish it."
            )
        if then and self.has_left_its_branch():
            raise HistoryError(
                f"run {self.run.id} is about {safe_path_text(then.name)}, and this is "
                f"{safe_path_text(now.name)}, so nothing was judged. "
                "Switch back to it, or start a new run here."
            )
        if then and then.branch != now.branch:
            self.job.notices.append(
                f"This run followed its change from {safe_path_text(then.name)} to {safe_path_text(now.name)}."
            )

    def follow(self, before: Target, *, patch: bytes | None, repo: bool | None) -> Target:
        """Return the run's target as it stands now. Refuse if it is on another branch, or has vanished."""
        self.require_branch(before)
        project, then = self.job.project, self.checkout
        after = collect_again(project, before, patch=patch, repo=repo)
        if after and before.spec.kind in ("files", "patch"):
            return after
        how = how_it_vanished(project, before, after, then)
        if after and not how:
            return after
        where = f" on {safe_path_text(then.name)}" if then else ""
        raise HistoryError(
            f"the change that run {self.run.id} judged{where} has vanished: {how}. That is not a pass. "
            "Bring it back, or start a new run on what is here now."
        )

    def command(self, stored: str, given: str | None) -> str:
        """What `--run` is in this round. A key in the stored one was masked, so that one cannot be run again."""
        if "[masked " in stored and not given:
            raise UsageError(
                "this run's command held a key, so it was not stored whole. Give it again with --run."
            )
        return given or stored

    def conversations(self) -> dict[str, Conversation]:
        """For each seat that has answered, where its own line of talk stands."""
        ends: dict[str, str] = {}
        for each in self.finished:
            spoke: set[str] = set()
            for name, call in each.calls().items():
                label = call.reply.label
                if isinstance(call.reply, Answer) and (
                    label not in spoke or call.after == ends[label]
                ):
                    ends[label] = name
                    spoke.add(label)
        return {label: self.run.conversation(name) for label, name in ends.items()}

    def claim(self) -> Recorder:
        if not self.job.settings.history:
            return Recorder(number=self._next)
        try:
            while not (recorder := self.run.claim(self._next)):
                if self.exclusive:
                    raise HistoryError(
                        f"another command has just continued run {self.run.id}. Run this one again."
                    )
                self._next += 1
        except OSError as error:
            return Recorder(number=self._next, problem=f"{self.run.folder}: {error.strerror}")
        return recorder
