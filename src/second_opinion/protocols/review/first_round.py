"""Vote, then verify once."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from second_opinion.findings.finding_list import imported
from second_opinion.findings.replies import REVIEW
from second_opinion.findings.tracked_secrets import track_secrets
from second_opinion.model.finding import Finding
from second_opinion.model.reply import Ask
from second_opinion.protocols.review.conclude import conclude
from second_opinion.protocols.review.coverage import ask_for_the_rest
from second_opinion.protocols.review.prompts import brief, opening, task
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.protocols.review.state import ReviewState
from second_opinion.protocols.review.verify import verify

if TYPE_CHECKING:
    from second_opinion.engine.scripts import Scripts


def review(
    state: ReviewState, *, others: Sequence[Finding], scripts: "Scripts | None", cross: bool
) -> ReviewResult:
    """Send the target to every seat, merge their findings, and test those that would block."""
    session = state.session
    inputs = state.inputs
    shares = state.with_command(
        lambda: state.share_out(
            inputs.target.files,
            opening(inputs, state.command, state.quote),
            session.panel.panelists,
            task=task(),
        )
    )
    replies = session.run_round(
        [Ask(each.panelist, each.prompt, REVIEW) for each in shares], reserve=1
    )
    state.record(shares, replies)
    ask_for_the_rest(state, brief(inputs, state.command, state.quote), REVIEW)
    track_secrets(state.finding_list, inputs.target)
    raised = state.admit_findings(imported(others))
    conversations = {reply.label: reply.conversation for reply in reversed(replies.answered)}
    if scripts:
        from second_opinion.protocols.review.prove import prove

        prove(state, raised, scripts, conversations)
    verify(state, raised)
    if cross:
        from second_opinion.protocols.review.cross import examine

        state.further += [("cross", reply) for reply in examine(state, conversations)]
    return conclude(state, "review")
