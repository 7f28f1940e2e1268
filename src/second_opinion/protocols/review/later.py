"""`so recheck` and `so cross`: the later rounds of a review."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Unpack

from second_opinion.engine.assignment import Assignment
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
from second_opinion.target.tree import Tree

_HOW_TO_SHOW_A_FIX = {
    "staged": " Stage your fix first.",
    "patch": " Give the revised patch with --patch.",
}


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
    session = resumed.session
    earlier, earlier_inputs = _last_review(resumed)
    dismissed = _dismissals(dismiss or {}, earlier)
    inputs, tree, delta = resumed.revise(earlier_inputs, patch=patch, command=command)
    target = inputs.target
    if not delta and not dismissed:
        advice = _HOW_TO_SHOW_A_FIX.get(target.spec.kind, "")
        session.notices.append(f"Nothing has changed since round {earlier.round}.{advice}")
    conversations = resumed.conversations()
    shared = shared_tree(session, inputs, tree)
    assignment = Assignment(
        command="recheck",
        panel=resumed.panel,
        subject=target.description,
        files=[file.path for file in delta],
        tree=shared,
        target=target,
        continues=resumed.next_round,
    )
    with scripts_for(session, inputs, tree) as scripts, session.conduct(assignment):
        state = ReviewState(
            session,
            inputs,
            tree,
            shared=bool(shared),
            lenses=session.settings.lenses,
            earlier=earlier,
            delta=delta,
            past=partial(_past_targets, resumed),
        )
        result = recheck_protocol.recheck(
            state,
            delta,
            note=sanitize(note).strip(),
            dismiss=dismissed,
            conversations=conversations,
            scripts=scripts,
        )
        return session.finish(result)


def cross(run: str = LAST, **options: Unpack[Options]) -> ReviewResult:
    """Have each seat confirm or dispute the open findings that it did not raise."""
    resumed = Resumed(run, options, "review")
    session = resumed.session
    earlier, inputs = _last_review(resumed)
    resumed.require_branch(inputs.target)
    tree = Tree(session.project, inputs.target.revision, inputs.target)
    conversations = resumed.conversations()
    shared = shared_tree(session, inputs, tree)
    assignment = Assignment(
        command="cross",
        panel=resumed.panel,
        subject=earlier.target,
        tree=shared,
        target=inputs.target,
        continues=resumed.next_round,
    )
    with session.conduct(assignment):
        state = ReviewState(session, inputs, tree, shared=bool(shared), lenses={}, earlier=earlier)
        return session.finish(cross_protocol.cross(state, conversations))


def _last_review(resumed: Resumed) -> tuple[ReviewResult, ReviewInputs]:
    reviews = resumed.rounds_of("review")
    if not reviews:
        raise HistoryError(
            f"run {resumed.run.id} is not a review, so it has no findings. Use `so followup` on it."
        )
    resumed.require_folder()
    return reviews[-1].read("result", ReviewResult), reviews[-1].read("basis", ReviewInputs)


def _past_targets(resumed: Resumed) -> Iterator[Target]:
    """Yield what each round of a review read, newest first."""
    for stored in reversed(resumed.rounds_of("review")):
        yield stored.read("basis", ReviewInputs).target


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
