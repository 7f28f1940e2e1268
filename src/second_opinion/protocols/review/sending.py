"""Sends the shares of a review's main step."""

from collections.abc import Sequence

from second_opinion.protocols.review.certain import BlockWatch
from second_opinion.protocols.review.resplit import resplit
from second_opinion.protocols.review.state import Reply, ReviewState, Share


def send(state: ReviewState, shares: Sequence[Share], *, watch: bool) -> list[Reply]:
    """Record and return a reply for each share.

    `watch` is for a round in which no later step can undo what two families agree on.
    """
    block_watch = BlockWatch(state, len(shares))
    replies = state.ask(shares, block_watch if watch else None)
    if not block_watch.stopped:
        replies = resplit(state, shares, replies)
    state.record(shares, replies)
    return replies
