"""What every command that goes on from a stored run does first."""

import os
from pathlib import Path

from second_opinion.api.job import Job
from second_opinion.api.options import Options
from second_opinion.api.settings import refuse_if_nested
from second_opinion.errors import HistoryError, UsageError
from second_opinion.history.recorder import Recorder
from second_opinion.history.run import StoredRound
from second_opinion.history.store import Store
from second_opinion.model.reply import Answer, Conversation


class Resumed:
    """The run's own panel, folder and config, and its finished rounds."""

    def __init__(self, reference: str, options: Options, *, exclusive: bool = True) -> None:
        """An `exclusive` round builds on the last one's findings or checks, so no other such round may overlap it."""
        refuse_if_nested()
        if any(options.get(name) for name in ("profile", "seats", "chair", "no_chair")):
            raise UsageError("a run keeps its panel. Start a new run to seat another.")
        self.run = Store().find(reference)
        self.exclusive = exclusive
        header = self.run.header
        rounds = self.run.rounds()
        states = [each.state() for each in rounds]
        self.finished = [each for each, state in zip(rounds, states, strict=True) if state == "finished"]
        self._next = rounds[-1].number + 1 if rounds else 1
        if "running" in states and (exclusive or not self.finished):
            raise HistoryError(f"run {self.run.id} is still running. Wait for it with `so runs wait {self.run.id}`.")
        if not self.finished:
            raise HistoryError(f"run {self.run.id} failed before it had a result. Start a new run.")
        if header.config and not options.get("config") and not os.path.exists(header.config):
            # The defaults could send the code to another place than the run's own backends of the same names.
            raise HistoryError(f"run {self.run.id} used {header.config}, which is gone. Name a config with --config.")
        defaults = Options(config=options.get("config") or header.config, cwd=Path(header.dir))
        self.job = Job(options | defaults)
        self.job.panel = header.panel

    def latest(self, stored: str) -> StoredRound | None:
        """The last finished round that kept `stored`."""
        return next((each for each in reversed(self.finished) if each.has(stored)), None)

    def require_folder(self) -> None:
        if not self.job.cwd.is_dir():
            raise HistoryError(f"run {self.run.id} was made in {self.job.cwd}, which is gone. Start a new run.")

    def command(self, stored: str, given: str | None) -> str:
        """What `--run` is in this round. A key in the stored one was masked, so that one cannot be run again."""
        if "[masked " in stored and not given:
            raise UsageError("this run's command held a key, so it was not stored whole. Give it again with --run.")
        return given or stored

    def conversations(self) -> dict[str, Conversation]:
        """For each seat that has answered, where its own line of talk stands."""
        ends: dict[str, str] = {}
        for each in self.finished:
            spoke: set[str] = set()
            for name, call in each.calls().items():
                label = call.reply.label
                if isinstance(call.reply, Answer) and (label not in spoke or call.after == ends[label]):
                    ends[label] = name
                    spoke.add(label)
        return {label: self.run.conversation(name) for label, name in ends.items()}

    def claim(self) -> Recorder:
        if not self.job.settings.history:
            return Recorder(number=self._next)
        try:
            while not (recorder := self.run.claim(self._next)):
                if self.exclusive:
                    raise HistoryError(f"another command has just continued run {self.run.id}. Run this one again.")
                self._next += 1
        except OSError as error:
            return Recorder(number=self._next, problem=f"{self.run.folder}: {error.strerror}")
        return recorder
