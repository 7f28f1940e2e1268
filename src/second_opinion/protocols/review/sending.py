"""Sends the shares of a review's main step."""

from collections.abc import Sequence

from second_opinion.model.finding import Statement
from second_opinion.model.reply import Ask, Round
from second_opinion.protocols.review.certain import BlockWatch
from second_opinion.protocols.review.resplit import resplit
from second_opinion.protocols.review.state import ReviewState, Share


def send(
    state: ReviewState, shares: Sequence[Share], asks: Sequence[Ask[Statement]], *, watch: bool
) -> Round[Statement]:
    """Return a reply for each share.

    `watch` is for a round in which no later step can undo what two families agree on.
    """
    enough = BlockWatch(state, len(asks)) if watch else None
    replies = state.session.run_round(asks, reserve=1, enough=enough)
    return replies if enough and enough.stopped else resplit(state, shares, asks, replies)
