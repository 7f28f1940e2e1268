"""What `check`, `audit` and `debate` do before their protocols."""

from msgspec.structs import replace

from second_opinion.api.job import Job
from second_opinion.errors import InputError, UsageError
from second_opinion.model.family import voting_families
from second_opinion.model.target import Target


def seat_voters(job: Job) -> int:
    """Leave the chair and advisory seats out, so that nothing is sent to them. Returns the number of families."""
    if job.options.get("chair"):
        raise UsageError("this command has no chair. Drop --chair, or seat that model with --with.")
    if job.panel.voting != job.panel.panelists:
        job.notices.append("Advisory seats take no part in this command.")
    job.panel = replace(job.panel, panelists=job.panel.voting, chair=None)
    return len(voting_families(job.panel))


def require_whole(target: Target) -> None:
    """A gate judges all of its target or none."""
    gaps = [entry for entry in target.omitted if entry.stops_pass or not target.files]
    if gaps:
        raise InputError(
            f"{gaps[0].file} cannot be shown to reviewers ({gaps[0].reason}), and a gate trims nothing. "
            + ("Leave it out with --exclude." if target.files else "Name another target.")
        )
