"""`so recheck`, `so cross` and `so followup`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Unpack

from msgspec.structs import replace

from second_opinion.engine.material import scripts_for, shared_tree
from second_opinion.engine.resume import Resumed
from second_opinion.errors import HistoryError, UsageError
from second_opinion.history.lookup import LAST
from second_opinion.masking import sanitize
from second_opinion.model.inputs import ReviewInputs
from second_opinion.model.options import Options, StrPath
from second_opinion.model.target import Target
from second_opinion.protocols.review import cross as cross_protocol
from second_opinion.protocols.review import recheck as recheck_protocol
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.protocols.review.state import ReviewState
from second_opinion.target.again import changed_since
from second_opinion.target.selection import read_patch
from second_opinion.target.tree import Tree


def recheck(
    run: str = LAST,
    note: str = "",
    *,
    dismiss: Mapping[str, str] | None = None,
    patch: StrPath | bytes | None = None,
    command: str | None = None,
    **options: Unpack[Options],
) -> ReviewResult:
    """Ask whether a review's open findings are fixed, and review what has changed since.

    `note` is a rebuttal or new evidence. `dismiss` maps finding IDs to your reasons for letting them stand.
    `patch` is the revised patch, for a run that reviewed one. `command` takes the place of the review's `run`.
    """
    resumed = Resumed(run, options, "review")
    job, (earlier, before) = resumed.job, _last_review(resumed)
    dismissed = _dismissals(dismiss or {}, earlier)
    if patch is not None and before.target.spec.kind != "patch":
        raise UsageError(
            "--patch is for a run that reviewed a patch. This one looks at your files by itself."
        )
    command = resumed.command(before.command, command)
    diff = read_patch(patch, Path(options.get("cwd") or "").absolute())
    target = resumed.follow(before.target, patch=diff, repo=before.repo)
    basis, tree = (
        replace(before, target=target, command=command),
        Tree(job.project, target.revision, target),
    )
    delta = changed_since(before.target, target, tree)
    job.note_masked([key for key in target.masked if key not in before.target.masked])
    if not delta and not dismissed:
        advice = {
            "staged": " Stage your fix first.",
            "patch": " Give the revised patch with --patch.",
        }
        job.notices.append(
            f"Nothing has changed since round {earlier.round}.{advice.get(target.spec.kind, '')}"
        )
    conversations, shared = resumed.conversations(), shared_tree(job, basis, tree)
    with scripts_for(job, basis, tree) as scripts:
        return job.run(
            lambda session: recheck_protocol.recheck(
                ReviewState(
                    session,
                    basis,
                    tree,
                    shared=bool(shared),
                    lenses=job.settings.lenses,
                    earlier=earlier,
                    delta=delta,
                    past=lambda: _targets(resumed),
                ),
                delta,
                note=sanitize(note).strip(),
                dismiss=dismissed,
                conversations=conversations,
                scripts=scripts,
            ),
            command="recheck",
            subject=target.description,
            files=[file.path for file in delta],
            tree=shared,
            target=target,
            claim=resumed.claim,
        )


def cross(run: str = LAST, **options: Unpack[Options]) -> ReviewResult:
    """Have each seat confirm or dispute the open findings that it did not raise."""
    resumed = Resumed(run, options, "review")
    job, (earlier, basis) = resumed.job, _last_review(resumed)
    resumed.require_branch(basis.target)
    tree, conversations = (
        Tree(job.project, basis.target.revision, basis.target),
        resumed.conversations(),
    )
    shared = shared_tree(job, basis, tree)
    return job.run(
        lambda session: cross_protocol.cross(
            ReviewState(session, basis, tree, shared=bool(shared), lenses={}, earlier=earlier),
            conversations,
        ),
        command="cross",
        subject=earlier.target,
        tree=shared,
        target=basis.target,
        claim=resumed.claim,
    )


def _last_review(resumed: Resumed) -> tuple[ReviewResult, ReviewInputs]:
    reviews = [each for each in resumed.finished if each.kind == "review"]
    if not reviews:
        raise HistoryError(
            f"run {resumed.run.id} is not a review, so it has no findings. Use `so followup` on it."
        )
    resumed.require_folder()
    return reviews[-1].read("result", ReviewResult), reviews[-1].read("basis", ReviewInputs)


def _targets(resumed: Resumed) -> Iterator[Target]:
    """What each round of a review read, newest first."""
    return (
        each.read("basis", ReviewInputs).target
        for each in reversed(resumed.finished)
        if each.kind == "review"
    )


def _dismissals(given: Mapping[str, str], earlier: ReviewResult) -> dict[str, str]:
    still_open = [
        finding.id
        for finding in (*earlier.findings, *earlier.unsettled)
        if finding.status == "open"
    ]
    dismissed = {name.strip().upper(): sanitize(reason).strip() for name, reason in given.items()}
    for name, reason in dismissed.items():
        if name not in still_open:
            raise UsageError(
                f"--dismiss {name}: no such finding is open. Open: {', '.join(still_open) or 'none'}."
            )
        if not reason:
            raise UsageError(
                f'--dismiss {name} needs a reason, as in: --dismiss {name}="accepted risk"'
            )
    return dismissed
