"""Short wording that the terminal and the page share."""

from second_opinion.model.result import Result
from second_opinion.text.parts import duration, spent


def cost(result: Result) -> str:
    return " · ".join(filter(None, (f"took {duration(result.seconds)}", spent(result.usage))))
