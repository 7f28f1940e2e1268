"""Ask every seat, then have the chair weigh the answers without knowing whose they are."""

from second_opinion.blind import own_words
from second_opinion.engine.caller import ANSWER
from second_opinion.engine.session import Session
from second_opinion.model.options import Mode
from second_opinion.model.reply import Answered, Ask, Prompt
from second_opinion.model.result import opinion_of
from second_opinion.protocols.ask.prompts import chair_prompt, panelist_system
from second_opinion.protocols.ask.result import AskResult

_CHAIR_COPY_BYTES = 256 * 1024


def ask(session: Session, request: str, name: str, mode: Mode) -> AskResult:
    panel = session.panel
    prompt = Prompt(panelist_system(mode), request)
    replies = session.run_round(
        [Ask(each, prompt, ANSWER) for each in panel.panelists], reserve=bool(panel.chair)
    )
    opinions = tuple(map(opinion_of, replies))
    answers = replies.answered
    if not panel.chair or len(opinions) < 2:
        return AskResult(mode=name, opinions=opinions)
    if session.cancel.reason:
        return AskResult(mode=name, opinions=opinions, chair_skipped="cancelled")
    if len(answers) < 2:
        skipped = f"only {len(answers)} of {len(opinions)} panelists responded"
        return AskResult(mode=name, opinions=opinions, chair_skipped=skipped)
    copies = {answer.label: _for_chair(answer, panel.anonymous) for answer in answers}
    (synthesis,) = session.run_round(
        [Ask(panel.chair, chair_prompt(mode, request, copies), ANSWER)]
    )
    clipped = tuple(
        answer.label for answer in answers if len(answer.text.encode()) > _CHAIR_COPY_BYTES
    )
    return AskResult(
        mode=name, opinions=opinions, synthesis=opinion_of(synthesis), chair_clipped=clipped
    )


def _for_chair(answer: Answered[str], anonymous: bool) -> str:
    text = answer.text.encode()[:_CHAIR_COPY_BYTES].decode(errors="ignore")
    whole = len(text) == len(answer.text) and not answer.loss
    text = own_words(text, answer, anonymous=anonymous)
    return text if whole else f"{text}\n[response truncated]"
