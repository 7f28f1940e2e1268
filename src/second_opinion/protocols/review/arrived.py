"""Answers that arrived before their round was killed. The same question is not paid for twice."""

import re
from contextlib import suppress
from itertools import takewhile

from msgspec.structs import asdict, replace

from second_opinion.errors import HistoryError
from second_opinion.history.run import Run
from second_opinion.masking import mask
from second_opinion.model.call import Usage
from second_opinion.model.finding import Statement
from second_opinion.model.reply import (
    Answer,
    Answered,
    Ask,
    Conversation,
    Failed,
    Prompt,
    Turn,
    Unusable,
)
from second_opinion.target.files import digest

_TAG_SUFFIX = re.compile(r"(?m)^<[a-z-]+-([0-9a-f]{12})[ >]")


class Arrived:
    def __init__(self, run: Run | None) -> None:
        """Gather the whole answers of the run's rounds that died since its last result."""
        self._answers: dict[tuple[str, str], Answer] = {}
        with suppress(HistoryError, OSError):  # what cannot be read is asked again
            rounds = reversed(run.rounds()) if run else ()
            for dead in takewhile(lambda each: each.state() == "failed", rounds):
                calls = dead.calls().values()
                failures = [call.reply for call in calls if isinstance(call.reply, Failed)]
                tampered = {each.label for each in failures if each.kind == "tampered"}
                for call in calls:
                    reply = call.reply
                    if isinstance(reply, Answer) and not reply.loss and reply.label not in tampered:
                        question = _question(dead.read(call.prompt, Prompt).text)
                        self._answers[reply.label, question] = reply

    def answer_to(self, ask: Ask[Statement]) -> Answered[Statement] | None:
        if not self._answers:
            return None
        answer = self._answers.get((ask.panelist.label, _question(mask(ask.prompt.text))))
        if not answer:
            return None
        try:
            reading = ask.contract.read(answer.text)
        except Unusable:
            return None
        return Answered(
            **asdict(replace(answer, usage=Usage(), started=0.0, seconds=0.0)),
            value=reading.value,
            conversation=Conversation(answer.seat, (Turn(ask.prompt.text, answer.text),)),
        )


def _question(prompt: str) -> str:
    """Hash a prompt without the random suffix of its tags."""
    suffix = _TAG_SUFFIX.search(prompt)
    return digest([prompt.replace(suffix[1], "") if suffix else prompt])
