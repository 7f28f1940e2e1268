"""The prompts of `so ask`."""

from collections.abc import Mapping

from second_opinion.model.options import Mode
from second_opinion.model.reply import Prompt
from second_opinion.prompts import Quoter, Wording, paragraphs

wording = Wording(__file__)


def panelist_system(mode: Mode) -> str:
    return _system("panelist", mode.instructions, mode.format)


def chair_system(mode: Mode) -> str:
    return _system("chair", mode.chair_instructions, mode.chair_format)


def chair_prompt(mode: Mode, request: str, responses: Mapping[str, str]) -> Prompt:
    quote = Quoter()  # a new suffix: the panelists have seen the request's
    blocks = [quote("response", text, panelist=label) for label, text in responses.items()]
    return Prompt(chair_system(mode), paragraphs(quote("request", request), *blocks))


def _system(role: str, instructions: str, layout: str) -> str:
    answer_format = (
        f"Answer in Markdown, in this format:\n\n{layout.strip()}" if layout.strip() else ""
    )
    return paragraphs(wording(role), instructions.strip(), answer_format)
