"""Where a result goes: stdout, and the files named with --output."""

import os
from collections.abc import Sequence
from pathlib import Path

from second_opinion import report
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

    def show(self, rounds: Sequence[Result]) -> bool:
        """False if a file could not be written."""
        written = True
        for path in self.files:
            try:
                path.write_text(report.render(rounds, report.SUFFIXES[path.suffix.lower()]), encoding="utf-8")
            except OSError as error:
                warn(f"cannot write {path}: {error.strerror}. `so runs show --output` can write it later.")
                written = False
        write(report.render(rounds, self.format or "md"))
        return written
