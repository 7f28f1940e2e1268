"""The change, as it is shown to a seat that rules on findings."""

from collections.abc import Sequence
from typing import NamedTuple

from second_opinion.model.reported import Reported
from second_opinion.prompts import paragraphs
from second_opinion.prompts.pieces import split
from second_opinion.protocols.review import prompts
from second_opinion.protocols.review.state import ReviewState

_PIECE = 8000  # bytes; small, so that some of a large file can be shown


class ShownChange(NamedTuple):
    text: str
    whole: bool


def show_change(state: ReviewState, findings: Sequence[Reported], space: int) -> ShownChange:
    """Return the whole change if it fits in `space` bytes, or else what fits of the cited files.

    The whole change reads exactly as it did in the review, so that providers' caches serve it.
    """
    if space <= 0:
        return ShownChange("", whole=False)
    files = state.inputs.target.files
    pieces = split(files, max(space, _PIECE), state.quote)
    if sum(piece.size for piece in pieces) <= space:
        return ShownChange(paragraphs(*(piece.text for piece in pieces)), whole=True)
    names = paragraphs(
        prompts.wording("change-in-part"), prompts.whole_change(files, state.quote, space)
    )
    space -= len(names.encode())
    if space < 0:
        return ShownChange("", whole=False)
    cited = {spot.file for finding in findings for spot in prompts.spots(finding)}
    texts = []
    for piece in split([file for file in files if file.path in cited], _PIECE, state.quote):
        if piece.size <= space:
            texts.append(piece.text)
            space -= piece.size
    return ShownChange(paragraphs(*texts, names), whole=False)
