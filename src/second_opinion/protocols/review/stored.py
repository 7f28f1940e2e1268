"""Finds the stored review of a change, by its digest."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from second_opinion import blind
from second_opinion.errors import Exit, HistoryError
from second_opinion.history.records import End
from second_opinion.history.run import Run, StoredRound
from second_opinion.history.store import Store
from second_opinion.model.seat import Panel
from second_opinion.model.strength import at_least_as_strong, default_quorum
from second_opinion.model.target import Target
from second_opinion.paths import state_folder, write_private
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.target.files import safe_path_text


class _Known(msgspec.Struct, array_like=True, gc=False):
    stamp: int  # of the run's folder, which a new round changes; 0 while one is running
    digests: dict[int, str]  # by round


class _Digest(msgspec.Struct):
    digest: str


def index_file() -> Path:
    return state_folder() / "digests.json"


def last_review(target: Target, panel: Panel | None) -> ReviewResult | None:
    """Return the latest whole round on this very change, in this worktree, by `panel` or a stronger one.

    With no `panel`, any will do.
    """
    runs = Store().folder
    rounds = []
    for name, known in _index(runs).items():
        for number, digest in known.digests.items():
            if digest == target.digest:
                rounds.append(StoredRound(Run(runs / name), number))
    with suppress(HistoryError, OSError):  # pruned just now
        for stored in sorted(
            rounds, key=lambda each: (each.folder.stat().st_mtime_ns, each.number), reverse=True
        ):
            review = stored.read("result", ReviewResult)
            if _is_about(review, target) and (not panel or _stands_in(stored, review, panel)):
                return blind.view(review)
    return None


def _is_about(review: ReviewResult, target: Target) -> bool:
    """Say whether a review with the target's digest really is about it.

    A digest tells neither the project nor whether a secret file has been added to git since.
    """
    then = {each.file for each in review.coverage.not_reviewed if each.newly_tracked}
    now = {each.file for each in target.omitted if each.newly_tracked}
    return review.root == safe_path_text(target.revision.root) and then == now


def _stands_in(stored: StoredRound, review: ReviewResult, wanted: Panel) -> bool:
    panel = stored.run.header.panel
    quorum = default_quorum(wanted)
    if review.verdict == "pass" and len(panel.voting) > len(wanted.voting):
        # Its further seats may have made up the quorum for wanted ones that failed.
        rounds = (each for each in stored.run.rounds() if each.has("end") and each.kind == "review")
        seats = (seat for each in rounds for seat in each.read("result", ReviewResult).seats)
        absent = {seat.label for seat in seats if seat.status != "complete"}
        panel = replace(
            panel, panelists=tuple(each for each in panel.panelists if each.label not in absent)
        )
    return at_least_as_strong(panel, review.min_families, wanted, quorum)


def _index(runs: Path) -> dict[str, _Known]:
    """Return each run's digests, cached so that an unchanged run costs one `stat`."""
    before: dict[str, _Known] = {}
    with suppress(OSError, msgspec.DecodeError):
        before = msgspec.json.decode(index_file().read_bytes(), type=dict[str, _Known])
    index = {}
    with suppress(FileNotFoundError), os.scandir(runs) as entries:
        for entry in entries:
            with suppress(HistoryError, OSError):
                stamp = entry.stat().st_mtime_ns
                known = before.get(entry.name)
                if not known or known.stamp != stamp:
                    known = _read(Run(runs / entry.name), stamp)
                index[entry.name] = known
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
