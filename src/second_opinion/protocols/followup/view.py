"""What the report of `so followup` says."""

from second_opinion.protocols.followup.result import FollowupResult
from second_opinion.text import parts
from second_opinion.text.money import cost
from second_opinion.text.view import Headline, RawBlock, ResultView


def view(result: FollowupResult) -> ResultView:
    return ResultView(
        headline=Headline("Follow-up"),
        blocks=(
            parts.byline(result, parts.responded(result.opinions), cost(result.usage)),
            *parts.notices(result),
            RawBlock(result.question),
            *parts.answers(result.opinions),
            *parts.panel_key(result),
        ),
        explanation=parts.explanation(result),
    )
