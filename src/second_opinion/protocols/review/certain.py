"""Tells, while seats still work, when a review is certain to block."""

from copy import copy

from second_opinion.findings.finding_list import FindingList
from second_opinion.model.finding import Statement
from second_opinion.model.reply import Answered, Event
from second_opinion.model.reported import Reported
from second_opinion.protocols.review.state import ReviewState
from second_opinion.protocols.review.verify import is_doubtful
from second_opinion.text.escaping import one_line


class BlockWatch:
    """Call it with each answer. It announces a block once, and says whether to stop waiting."""

    def __init__(self, state: ReviewState, calls: int) -> None:
        self._state = state
        self._calls_left = calls
        self._answers: list[Answered[Statement]] = []
        self._announced = False
        self.stopped = False

    def __call__(self, answer: Answered[Statement]) -> bool:
        self._calls_left -= 1
        if self._announced or not self._calls_left:
            return False
        if answer.label in self._state.advisory or not answer.value.findings:
            return False
        self._answers.append(answer)
        if not (finding := self._undoubted()):
            return False
        self._announced = True
        session = self._state.session
        detail = f"two families agree on {finding.file}:{finding.line}: {finding.title}"
        session.progress(Event("The review", "blocked", one_line(detail)))
        self.stopped = bool(session.options.get("stop_at_block"))
        return self.stopped

    def _undoubted(self) -> Reported | None:
        """Return a new blocking finding that no verifier will be asked about, if there is one."""
        real = self._state.finding_list
        draft = copy(self._state)
        draft.finding_list = found = FindingList(
            real.locate,
            real.fail_on,
            anonymous=real.anonymous,
            known=list(real.findings.values()),
            last_number=real.last_number,
        )
        found.decided = real.decided
        claims = [claim for answer in self._answers for claim in found.claims_of(answer)]
        for name in found.admit(claims):
            finding = found.findings[name]
            if found.blocks(finding) and not is_doubtful(draft, finding):
                return finding
        return None
