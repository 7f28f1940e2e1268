"""What the engine adds to any prompt: what the seat can reach, and the turns that it is to remember."""

import time
from collections.abc import Sequence

from second_opinion.model.reply import Turn
from second_opinion.prompts import Quoter, paragraphs, wording


def with_reach(system: str, *, reads_files: bool) -> str:
    today = wording("today", date=time.strftime("%Y-%m-%d"))
    return paragraphs(system, today, wording("files" if reads_files else "no-files"))


def replay(turns: Sequence[Turn], text: str) -> str:
    """Put the earlier turns before `text`.

    The first prompt leads, unchanged, so that a provider's prefix cache can serve it.
    """
    quote = Quoter()
    earlier = (
        paragraphs(turn.prompt, quote("your-reply", turn.reply), wording("replay"))
        for turn in turns
    )
    return paragraphs(*earlier, text)
