"""Finds the stored review of a change, by its digest."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from second_opinion import blind
from second_opinion.errors import Exit, HistoryError
from second_opinion.history.records import End
from second_opinion.history.run import Run, StoredRound
from second_opinion.history.store import Store
from second_opinion.model.review import ReviewResult
from second_opinion.paths import state_folder, write_private


class _Known(msgspec.Struct, array_like=True, gc=False):
    stamp: int  # of the run's folder, which a new round changes; 0 while one is running
    digests: dict[int, str]  # by round


class _Digest(msgspec.Struct):
    digest: str


def index_file() -> Path:
    return state_folder() / "digests.json"


def last_review(digest: str) -> ReviewResult | None:
    """The latest round that reviewed this very change and was not interrupted."""
    runs = Store().folder
    rounds = [
        StoredRound(Run(runs / name), number)
        for name, known in _index(runs).items()
        for number, each in known.digests.items()
        if each == digest
    ]
    with suppress(HistoryError, OSError):  # pruned just now
        if latest := max(rounds, key=lambda each: (each.folder.stat().st_mtime_ns, each.number), default=None):
            return blind.view(latest.read("result", ReviewResult))
    return None


def _index(runs: Path) -> dict[str, _Known]:
    """A cache, so that a run which has not changed costs one `stat`."""
    before: dict[str, _Known] = {}
    with suppress(OSError, msgspec.DecodeError):
        before = msgspec.json.decode(index_file().read_bytes(), type=dict[str, _Known])
    index = {}
    with suppress(FileNotFoundError), os.scandir(runs) as entries:
        for entry in entries:
            with suppress(HistoryError, OSError):
                stamp, known = entry.stat().st_mtime_ns, before.get(entry.name)
                index[entry.name] = known if known and known.stamp == stamp else _read(Run(runs / entry.name), stamp)
    if index != before:
        with suppress(OSError):
            write_private(index_file(), msgspec.json.encode(index))
    return index


def _read(run: Run, stamp: int) -> _Known:
    known = _Known(stamp, {})
    for each in run.rounds():
        if not each.has("end"):
            known.stamp = 0
        elif (end := each.read("end", End)).kind == "review" and end.exit_code != Exit.INTERRUPTED:
            known.digests[each.number] = each.read("result", _Digest).digest
    return known
