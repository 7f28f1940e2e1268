"""The contract for an answer in prose."""

from second_opinion.model.contract import Contract, Reading


def _read(answer: str) -> Reading[str]:
    if "could_not_review" not in answer:
        return Reading(answer)
    from second_opinion.findings.inability import read_prose  # kept out of the start-up of `so ask`

    return read_prose(answer)


ANSWER = Contract(_read)
