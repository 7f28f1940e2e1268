"""The one finding that code raises: the change starts to track a secret file. No seat can close it."""

from second_opinion.findings.finding_list import FindingList
from second_opinion.model.reported import CODE, Position, Reported, by_script
from second_opinion.model.target import Target

_TITLE = "The change starts to track a secret file"
_DETAIL = "Whoever can read the repository can read this file. It was not sent to any seat."
_FIX = "Untrack it with `git rm --cached`, and ignore it. If it was committed, drop that commit and replace its keys."


def track_secrets(finding_list: FindingList, target: Target) -> list[str]:
    """Raise, close or reopen a finding for each such file, and return the IDs that are new."""
    tracked = [entry.file for entry in target.omitted if entry.newly_tracked]
    known = {
        finding.file: finding
        for finding in finding_list.findings.values()
        if finding.by_code and finding.file
    }
    for file, finding in known.items():
        if finding.status == "open" and file not in tracked:
            finding_list.note(
                finding.id, by_script("fixed", "The change no longer tracks the file.")
            )
            finding_list.close(finding.id, "fixed")
        elif finding.status == "fixed" and file in tracked:
            finding_list.reopen(finding.id, by_script("back", "The change tracks the file again."))
    return [finding_list.add(_finding(file)) for file in tracked if file not in known]


def _finding(file: str) -> Reported:
    return Reported(
        id="",
        file=file,
        line=1,
        quote="",
        severity="blocker",
        title=_TITLE,
        raised_by=(CODE,),
        families=0,
        category="security",
        security=True,
        detail=_DETAIL,
        fix=_FIX,
        positions=(Position(by=CODE, title=_TITLE, severity="blocker", detail=_DETAIL),),
    )
