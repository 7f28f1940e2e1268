"""One more question, to seats that remember what they said."""

from collections.abc import Mapping

from second_opinion.engine.session import Session
from second_opinion.model.contract import PROSE
from second_opinion.model.followup import FollowupResult
from second_opinion.model.reply import Ask, Conversation, Prompt
from second_opinion.model.result import opinion_of
from second_opinion.model.review import ReviewResult
from second_opinion.prompts import Quoter, paragraphs, wording


def followup(
    session: Session, question: str, conversations: Mapping[str, Conversation], review: ReviewResult | None
) -> FollowupResult:
    # The asker speaks of findings by IDs that were given out after the seats had answered.
    listed = [f"{f.id} ({f.status}) {f.file}:{f.line} {f.title}" for f in (review.findings if review else ())]
    known = Quoter()("panel-findings", "\n".join(listed)) if listed else ""
    prompt = Prompt(wording("panelist"), paragraphs(wording("followup"), known, question))
    asked = [each for each in session.panel.everyone if each.label in conversations]
    replies = session.run_round([Ask(each, prompt, PROSE, conversations[each.label]) for each in asked])
    return FollowupResult(mode="followup", question=question, opinions=tuple(map(opinion_of, replies)))
