"""Which of a run's rounds speak for it."""

from collections.abc import Sequence

from second_opinion.model.result import KINDS, Result

# The kinds of result that hold no verdict by design. An unfinished round may yet get one.
CONVERSATIONS = {name for name, kind in KINDS.items() if not kind.has_verdict} - {"unfinished"}


def is_followup(result: Result) -> bool:
    return "followup" in (result.kind, result.mode)  # an unfinished one is known by its mode


def deciding(rounds: Sequence[Result]) -> Result:
    """Return the last round that is no follow-up, which neither opens nor closes anything."""
    return next((each for each in reversed(rounds) if not is_followup(each)), rounds[-1])


def standing(rounds: Sequence[Result]) -> Sequence[Result]:
    """Return the round with the run's verdict and the follow-ups since; of a conversation, its last round."""
    verdict = deciding(rounds)
    if verdict.kind in CONVERSATIONS:
        return rounds[-1:]
    return rounds[rounds.index(verdict) :]
