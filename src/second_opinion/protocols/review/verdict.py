"""The review verdict. Code decides it; no model's prose does."""

from collections.abc import Sequence

from second_opinion.model.evidence import CommandRun
from second_opinion.model.reported import Reported
from second_opinion.model.result import Verdict
from second_opinion.protocols.review.result import Coverage
from second_opinion.text.names import join_names

_NAMED = 8


def decide(
    findings: Sequence[Reported], coverage: Coverage, command: CommandRun | None, *, unheard: bool
) -> tuple[Verdict, str]:
    """Return the verdict and its reason.

    Whatever is neither shown to block nor shown to be reviewed is inconclusive.
    """
    blocking = [finding for finding in findings if finding.blocking]
    if quoted := [finding.id for finding in blocking if finding.evidence != "none"]:
        verb = "is" if len(quoted) == 1 else "are"
        return "block", f"{join_names(quoted, _NAMED)} {verb} open and blocking."
    doubts = []
    # A newly tracked secret file has been dismissed by now, or its finding would block.
    accepted = any(entry.newly_tracked for entry in coverage.not_reviewed)
    if gaps := [entry for entry in coverage.not_reviewed if entry.stops_pass]:
        more = f", and {len(gaps) - 1} more fell short too" if len(gaps) > 1 else ""
        doubts.append(f"{gaps[0].file} was not reviewed ({gaps[0].reason}){more}.")
    elif not coverage.reviewed and not accepted:
        doubts.append("The target holds nothing that can be reviewed.")
    if blocking:
        doubts.append(
            f"{join_names([finding.id for finding in blocking], _NAMED)} could not be settled."
        )
    if command and not command.passed:
        doubts.append("The command given with --run failed.")
    if unheard:
        doubts.append("No seat answered the cross-examination.")
    if doubts:
        return "inconclusive", " ".join(doubts)
    if coverage.not_reviewed:
        return "pass", "No blocking finding is open in what was reviewed."
    return "pass", "No blocking finding is open, and every part was reviewed."
