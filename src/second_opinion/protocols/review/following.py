"""Follows remembered findings to where their code is now, and picks those that may have moved on."""

from collections import Counter
from collections.abc import Iterator, Sequence

from second_opinion.findings.finding_list import last_fix
from second_opinion.model.finding import Place
from second_opinion.model.reported import CODE, Judgement, Reported
from second_opinion.model.target import HunkRow, TargetFile
from second_opinion.prompts.listing import Listing, Spot
from second_opinion.protocols.review.grounds import REACH, bears_on, code_around
from second_opinion.protocols.review.prompts import spot
from second_opinion.protocols.review.state import ReviewState

_SLACK = 3  # lines
UNKNOWN_VERSION = "-"


def follow(state: ReviewState) -> None:
    """Move each finding along with its code, and reopen one whose fix or mark no longer holds."""
    changes = {file.path: file for file in state.delta}
    renamed = {file.old_path: file.path for file in state.inputs.target.files if file.old_path}
    for finding in list(state.finding_list.findings.values()):
        if finding.by_code:
            continue
        if finding.file in renamed and finding.file not in state.recall.in_target:
            state.finding_list.update(finding.id, file=renamed[finding.file])
            finding = state.finding_list.findings[finding.id]
        if finding.status == "fixed":
            _reopen_if_back(state, finding, changes.get(finding.file))
            _reopen_if_undone(state, state.finding_list.findings[finding.id], changes)
        else:
            _move(state, finding, changes)
            if finding.older and finding.status == "open" and _may_be_exposed(state, finding):
                state.finding_list.update(finding.id, older=False)


def _move(state: ReviewState, finding: Reported, changes: dict[str, TargetFile]) -> None:
    finding_list = state.finding_list
    before = _numbered(finding.excerpt) if finding.side == "new" else {}
    now = _numbered(state.listing.around(Spot(finding.file, 0), 10**9))
    shift = _shift(before, now)
    line = max(finding.line + shift, 1)
    place = state.index.locate(finding.file, line, finding.quote)
    if isinstance(place, Place) and finding.evidence != "none" and place.side == finding.side:
        is_here = place.file == finding.file and (abs(place.line - line) <= _SLACK or not before)
        # The same text on a line that was there before is other code, such as a guarded twin.
        if is_here or _is_added(place, changes.get(place.file)):
            finding_list.move(finding.id, place)
            finding_list.update(finding.id, excerpt=())
            shift = 0
    if finding.status != "open":
        return
    if shift:
        finding_list.update(
            finding.id, line=line, end_line=finding.end_line and finding.end_line + shift
        )
    own_edits = {file.path for file in state.changes_since(finding)}
    if finding.file not in own_edits and not set(before.values()) <= set(now.values()):
        # Its code was changed from outside the change, as by a rebase.
        finding_list.update(finding.id, held_on=UNKNOWN_VERSION)


def _numbered(rows: Sequence[str]) -> dict[int, str]:
    """Return the lines of a listing by number, without those that the change removes."""
    parts = (row.partition("|") for row in rows if not row.startswith("-"))
    return {int(number): text for number, _, text in parts}


def _shift(before: dict[int, str], now: dict[int, str]) -> int:
    """Return how far a few lines have moved: by the distance that most of them agree on."""
    votes = Counter(
        number - old
        for old, wanted in before.items()
        if wanted.strip()
        for number, text in now.items()
        if text == wanted
    )
    return max(votes, key=lambda shift: (votes[shift], -abs(shift)), default=0)


def _reopen_if_back(state: ReviewState, finding: Reported, change: TargetFile | None) -> None:
    quoted = {line.strip() for line in finding.quote.split("\n")} - {""}
    for row in _rows(change) if finding.side == "new" else ():
        if row.mark != "+" or row.text.strip() not in quoted:
            continue
        place = state.index.locate(finding.file, row.new, finding.quote)
        if isinstance(place, Place) and _is_added(place, change):
            _reopen(state, finding, place, "The code that it quoted is back.")
            return


def _reopen_if_undone(
    state: ReviewState, finding: Reported, changes: dict[str, TargetFile]
) -> None:
    """Reopen a finding whose own code is still there, once the code that fixed it has changed."""
    fix = last_fix(finding)
    if not fix or fix.file not in changes or not state.finding_list.has_lost_grounds(fix):
        return
    place = state.index.locate(finding.file, finding.line, finding.quote)
    if isinstance(place, Place) and (place.file, place.side) == (finding.file, finding.side):
        _reopen(state, finding, place, "The code that fixed it has changed.")


def _reopen(state: ReviewState, finding: Reported, place: Place, reason: str) -> None:
    said = Judgement(by=CODE, role="script", stance="back", reason=reason)
    state.finding_list.move(finding.id, place)
    state.finding_list.reopen(finding.id, said)
    state.finding_list.update(finding.id, held_on=state.recall.memory.version)


def _may_be_exposed(state: ReviewState, finding: Reported) -> bool:
    """Say whether lines that changed since a finding was ruled to be older share a name with it."""
    around_finding = code_around(state.listing, spot(finding))
    for file in state.changes_since(finding):
        edited = "\n".join(row.text for row in _rows(file) if row.mark)
        if bears_on(finding, file.path, around_finding=around_finding, around_quote=edited):
            return True
    return False


def is_new(state: ReviewState, place: Place) -> bool:
    """Say whether a place holds lines that were added since the last round."""
    return any(_is_added(place, file) for file in state.delta)


def _rows(file: TargetFile | None) -> Iterator[HunkRow]:
    return (row for hunk in (file.hunks if file else ()) for row in hunk.rows())


def _is_added(place: Place, file: TargetFile | None) -> bool:
    if not file or (place.file, place.side) != (file.path, "new"):
        return False
    return any(row.mark == "+" and place.line <= row.new <= place.end_line for row in _rows(file))


def may_have_moved_on(state: ReviewState, finding: Reported) -> bool:
    """Say whether anything has changed that a seat could quote to show the finding fixed."""
    if finding.held_on == UNKNOWN_VERSION:
        return True
    own_files = {finding.file, *(place.file for place in finding.support)}
    around_finding = code_around(state.listing, spot(finding))
    for file in state.changes_since(finding):
        if own_files & {file.path, file.old_path}:
            return True
        listing = Listing([file], state.read)
        edits = (Spot(file.path, hunk.new_start, hunk.new_start + REACH) for hunk in file.hunks)
        nearby = [code_around(listing, edit) for edit in edits]
        around_edits = "\n".join([*nearby, *(row.text for row in _rows(file))])
        if bears_on(finding, file.path, around_finding=around_finding, around_quote=around_edits):
            return True
    return False
