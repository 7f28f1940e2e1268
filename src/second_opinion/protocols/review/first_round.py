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
from second_opinion.protocols.review.prompts import brief
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.protocols.review.state import ReviewState
from second_opinion.protocols.review.verify import verify

if TYPE_CHECKING:
    from second_opinion.engine.scripts import Scripts


def review(
    case: ReviewState, *, others: Sequence[Finding], scripts: "Scripts | None", cross: bool
) -> ReviewResult:
    session, basis = case.session, case.basis
    shares = case.with_command(
        lambda: case.share_out(
            basis.target.files, brief(basis, case.command, case.quote), session.panel.panelists
        )
    )
    replies = session.run_round(
        [Ask(each.panelist, each.prompt, REVIEW) for each in shares], reserve=1
    )
    case.record(shares, replies)
    ask_for_the_rest(case, brief(basis, case.command, case.quote), REVIEW)
    track_secrets(case.docket, basis.target)
    raised = case.take_in(imported(others))
    conversations = {reply.label: reply.conversation for reply in reversed(replies.answered)}
    if scripts:
        from second_opinion.protocols.review.prove import prove

        prove(case, raised, scripts, conversations)
    verify(case, raised)
    if cross:
        from second_opinion.protocols.review.cross import examine

        case.further += [("cross", reply) for reply in examine(case, conversations)]
    return conclude(case, "review")
