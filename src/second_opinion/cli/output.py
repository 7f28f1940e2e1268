"""Where a result goes: stdout, and the files named with --output."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from second_opinion import report
from second_opinion.cli import screen
from second_opinion.cli.streams import warn, write
from second_opinion.errors import UsageError
from second_opinion.model.result import Result


class Output:
    def __init__(self, format: str | None, files: Sequence[Path]) -> None:
        """Checks the files now, so that a paid run does not end in a mistyped path."""
        self.format = format
        self.files = files
        for path in files:
            if path.suffix.lower() not in report.SUFFIXES:
                raise UsageError(f"--output {path}: the name must end in one of {', '.join(report.SUFFIXES)}.")
            if not (path.parent.is_dir() and (path.exists() or os.access(path.parent, os.W_OK))):
                raise UsageError(f"--output {path}: cannot write in {path.parent}. Make the folder, or name another.")

    def save(self, rounds: Sequence[Result]) -> bool:
        """False if a file could not be written."""
        written = True
        for path in self.files:
            try:
                path.write_text(report.render(rounds, report.SUFFIXES[path.suffix.lower()]), encoding="utf-8")
            except OSError as error:
                warn(f"cannot write {path}: {error.strerror}. `so runs show --output` can write it later.")
                written = False
        return written

    def show(self, rounds: Sequence[Result]) -> bool:
        """Save, then print. False if a file could not be written."""
        written = self.save(rounds)
        if self._draws:
            from second_opinion.report import terminal

            write(terminal.render(rounds, width=screen.size(sys.stdout)[0], colour=screen.has_colour(sys.stdout)))
        else:
            write(report.render(rounds, self.format or "md"))
        if self.format == "github":
            from second_opinion.cli.actions import write_summary

            write_summary(rounds)
        return written

    def show_markdown(self, text: str) -> None:
        """For what is not a result, such as a dry run."""
        if self._draws:
            from second_opinion.report.terminal import render_markdown

            text = render_markdown(text, width=screen.size(sys.stdout)[0], colour=screen.has_colour(sys.stdout))
        write(text)

    @property
    def _draws(self) -> bool:
        return not self.format and screen.can_draw(sys.stdout)
