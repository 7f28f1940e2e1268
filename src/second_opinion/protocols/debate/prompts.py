"""The prompts of `so debate`. A seat's later turns go on from its own conversation, so each holds only what is new."""

from collections.abc import Sequence

from second_opinion.model.reply import Prompt
from second_opinion.prompts import Quoter, Wording, paragraphs
from second_opinion.protocols.debate.result import Point

wording = Wording(__file__)


def prompt(
    opening: str,
    heard: str,
    points: Sequence[Point],
    *,
    seat: str,
    role: str,
    turn: int,
    turns: int,
) -> Prompt:
    """Write the prompt for one turn.

    `opening` is the question and its files, for a seat's first turn. `heard` is the other side's
    last turn.
    """
    quote = Quoter()  # a new suffix: the other side has seen the earlier ones
    table = (
        f"{p.id} ({'yours' if p.by == seat else 'theirs'}, {p.status}): {p.text}" for p in points
    )
    text = paragraphs(
        opening,
        quote("other-side", heard) if heard else "",
        quote("points", "\n".join(table)) if points else "",
        wording(role),
        wording("turn", turn=turn, turns=turns),
    )
    return Prompt(wording("debater"), text)
