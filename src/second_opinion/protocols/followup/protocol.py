"""One more question, to seats that remember what they said."""

import re
from collections.abc import Mapping

from second_opinion.engine.caller import ANSWER
from second_opinion.engine.session import Session
from second_opinion.model.reply import Ask, Conversation, Prompt
from second_opinion.model.result import opinion_of
from second_opinion.prompts import Quoter, Wording, paragraphs
from second_opinion.protocols.followup.result import FollowupResult
from second_opinion.protocols.review.result import ReviewResult

wording = Wording(__file__)


def followup(
    session: Session,
    question: str,
    conversations: Mapping[str, Conversation],
    review: ReviewResult | None,
) -> FollowupResult:
    # The asker speaks of findings by IDs that were given out after the seats had answered.
    named = set(re.findall(r"\bF\d+\b", question.upper()))
    listed = []
    for each in (*review.findings, *review.unsettled) if review else ():
        listed.append(f"{each.id} ({each.status}) {each.file}:{each.line} {each.title}")
        if each.id in named:
            listed += [each.detail, each.fix, *each.excerpt]
    known = Quoter()("panel-findings", "\n".join(listed)) if listed else ""
    text = paragraphs(wording("followup"), known, question)
    asked = [
        (each, conversations[each.label])
        for each in session.panel.everyone
        if each.label in conversations
    ]
    replies = session.run_round(
        [Ask(each, Prompt(after.system, text), ANSWER, after) for each, after in asked]
    )
    return FollowupResult(
        mode="followup", question=question, opinions=tuple(map(opinion_of, replies))
    )
