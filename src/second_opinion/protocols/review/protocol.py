"""A round of a review, the first or any other: read what is new, rule on what has moved, verify once."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from second_opinion.findings.raised import imported
from second_opinion.findings.tracked_secrets import track_secrets
from second_opinion.model.finding import Finding
from second_opinion.model.memory import Claim, Dismissal
from second_opinion.model.reply import Failed
from second_opinion.protocols.review import decisions
from second_opinion.protocols.review.conclude import conclude
from second_opinion.protocols.review.coverage import ask_for_the_rest
from second_opinion.protocols.review.following import follow
from second_opinion.protocols.review.recheck import Recheck
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.protocols.review.sending import send
from second_opinion.protocols.review.state import ReviewState
from second_opinion.protocols.review.verify import is_doubtful, verify

if TYPE_CHECKING:
    from second_opinion.engine.scripts import Scripts


def review(
    state: ReviewState,
    scripts: "Scripts | None",
    *,
    mode: str,
    dismissals: Sequence[Dismissal] = (),
    claims: Sequence[Claim] = (),
    others: Sequence[Finding] = (),
    cross: bool = False,
) -> ReviewResult:
    """Send each seat what it has not seen, settle the findings that are due, and test new blockers."""
    finding_list = state.finding_list
    follow(state)
    doubtful = [*decisions.review_decisions(state), *_never_verified(state)]
    decisions.dismiss(finding_list, dismissals)
    track_secrets(finding_list, state.inputs.target)
    recheck = Recheck(state, claims, scripts)
    shares = state.with_command(lambda: state.share_out(recheck.briefs()))
    replies = send(state, shares, watch=not (scripts or cross))
    ask_for_the_rest(state, recheck.reading_brief)
    from_stand_ins = recheck.settle(replies)
    raised = state.admit_findings(imported(others)) + state.admit_asides(from_stand_ins)
    doubtful += decisions.reopen_outweighed(state)
    if scripts:
        from second_opinion.protocols.review.prove import prove

        unproved = [each.id for each in finding_list.open() if not each.proof]
        prove(state, unproved if mode == "review" else raised, scripts, state.conversations())
    _verify(state, [name for name in (*raised, *doubtful) if name in finding_list.findings])
    decisions.reopen_outweighed(state)  # a verifier may have merged more into them
    if cross:
        from second_opinion.protocols.review.cross import examine

        state.further += [("cross", reply) for reply in examine(state, state.conversations())]
    return conclude(state, mode)


def _never_verified(state: ReviewState) -> list[str]:
    """Return the findings whose verifier did not answer, and those that only now block."""
    memory = state.recall.memory
    lesser = {each.id for each in memory.findings if each.status == "open" and not each.blocking}
    blocking = filter(state.finding_list.blocks, state.finding_list.open())
    return [*memory.unverified, *(each.id for each in blocking if each.id in lesser)]


def _verify(state: ReviewState, names: Sequence[str]) -> None:
    """Verify, and leave for the next round what a verifier failed to answer."""
    verify(state, names)
    replies = [reply for role, reply in state.further if role == "verifier"]
    state.unverified = []
    if not replies or any(isinstance(reply, Failed) or reply.loss for reply in replies):
        state.unverified = [
            finding.id
            for finding in state.finding_list.open()
            if finding.id in names
            and is_doubtful(state, finding)
            and all(each.round for each in finding.rulings)
        ]
