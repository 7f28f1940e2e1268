"""What the report of a round without a result says."""

from second_opinion.model.rounds import Unfinished
from second_opinion.text import parts
from second_opinion.text.view import Code, Headline, Paragraph, RawLine, ResultView


def view(result: Unfinished) -> ResultView:
    if result.status == "running":
        name = "Still running"
        explanation = "It is still running."
        wait = Code(f"so runs wait {result.run}")
        why = Paragraph(("There is no result yet. ", wait, " waits for it."))
    else:
        name = "Failed"
        explanation = f"{result.error.removesuffix('.')}."
        why = Paragraph(("There is no result: ", RawLine(explanation)))
    return ResultView(
        headline=Headline(name),
        blocks=(
            parts.byline(result, Code(f"so {result.mode}")),
            why,
            *parts.answers(result.opinions),
            *parts.panel_key(result),
        ),
        explanation=explanation,
    )
