"""`so recheck` and `so cross`: rounds of a review that take their target and panel from a stored run."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Unpack

from msgspec.structs import replace

from second_opinion.engine.resume import Resumed
from second_opinion.errors import HistoryError
from second_opinion.history.lookup import LAST
from second_opinion.history.memories import KeptMemory
from second_opinion.masking import sanitize
from second_opinion.model.family import default_quorum
from second_opinion.model.inputs import ReviewInputs
from second_opinion.model.memory import Claim, Memory
from second_opinion.model.options import Options, StrPath
from second_opinion.model.seat import Panel
from second_opinion.protocols.review import cross as cross_protocol
from second_opinion.protocols.review import protocol
from second_opinion.protocols.review.continuing import Change, change_of, hold_round
from second_opinion.protocols.review.decisions import checked_dismissals
from second_opinion.protocols.review.recall import code_version
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.protocols.review.state import ReviewState
from second_opinion.protocols.review.stored import last_result, memory_from

if TYPE_CHECKING:
    from second_opinion.engine.scripts import Scripts

_HOW_TO_SHOW_A_FIX = {
    "staged": " Stage your fix first.",
    "patch": " Give the revised patch with --patch.",
}


def recheck(
    run: str = LAST,
    note: str = "",
    *,
    dismiss: Mapping[str, str] | None = None,
    patch: StrPath | bytes | None = None,
    command: str | None = None,
    **options: Unpack[Options],
) -> ReviewResult:
    """Continue a run's review, with the target and the settings that it had.

    `note` is a rebuttal or new evidence. `dismiss` maps finding IDs to your reasons for letting them stand.
    `patch` is the revised patch, for a run that reviewed one. `command` takes the place of the review's `run`.
    """
    resumed = Resumed(run, options, "review")
    session = resumed.session
    before, change = _last_round(resumed)
    inputs = resumed.follow(before, patch=patch, command=command)
    panel = _panel_now(resumed, change)
    if inputs.min_families == default_quorum(resumed.panel):
        inputs = replace(inputs, min_families=default_quorum(panel))
    if change.teams_fail_on:
        inputs = replace(inputs, fail_on=inputs.target.team.fail_on)
    note = sanitize(note).strip()

    def step(state: ReviewState, scripts: "Scripts | None") -> ReviewResult:
        memory = state.recall.memory
        dismissals = checked_dismissals(dismiss or {}, state.finding_list)
        if memory.version and not state.delta and not dismissals:
            advice = _HOW_TO_SHOW_A_FIX.get(inputs.target.spec.kind, "")
            session.notices.append(f"Nothing has changed since round {memory.round}.{advice}")
        state.heard.clear()  # a note that is typed again is meant again
        claims = [Claim(note)] if note else []
        return protocol.review(state, scripts, mode="recheck", dismissals=dismissals, claims=claims)

    memory = partial(_open_memory, resumed, change)
    return hold_round(session, inputs, panel, change, step, command="recheck", open_memory=memory)


def cross(run: str = LAST, **options: Unpack[Options]) -> ReviewResult:
    """Have each seat confirm or dispute the open findings that it did not raise."""
    resumed = Resumed(run, options, "review")
    inputs, change = _last_round(resumed)
    resumed.require_branch(inputs.target)

    def step(state: ReviewState, _: "Scripts | None") -> ReviewResult:
        earlier = last_result(resumed.run)
        if not earlier or state.recall.memory.version != code_version(inputs.target):
            raise HistoryError(
                f"run {resumed.run.id} has no result for the change as it was last read. "
                "Run `so recheck` first."
            )
        state.command = earlier.command
        return cross_protocol.cross(state)

    memory = partial(_open_memory, resumed, change, trust_run=True)
    return hold_round(
        resumed.session, inputs, resumed.panel, change, step, command="cross", open_memory=memory
    )


def _last_round(resumed: Resumed) -> tuple[ReviewInputs, Change]:
    """Return what the run last reviewed, even if that round was killed."""
    stored = next((each for each in reversed(resumed.run.rounds()) if each.has("basis")), None)
    if not stored:
        raise HistoryError(
            f"run {resumed.run.id} is not a review, so it has no findings. Use `so followup` on it."
        )
    resumed.require_folder()
    inputs = stored.read("basis", ReviewInputs)
    if stored.has("change"):
        return inputs, stored.read("change", Change)
    named = inputs.target.spec.kind != "uncommitted"
    change = change_of(resumed.session, inputs.target, named=named)
    chair = resumed.panel.chair
    return inputs, replace(change, no_chair=not chair)


def _panel_now(resumed: Resumed, change: Change) -> Panel:
    """Seat the run's profile as the config has it now. Seats that were named with `-w` stay."""
    session = resumed.session
    profile = resumed.panel.profile
    if profile not in session.settings.profiles:
        return resumed.panel
    session.options |= Options(profile=profile, chair=change.chair, no_chair=change.no_chair)
    return session.choose_panel()


def _open_memory(
    resumed: Resumed, change: Change, kept: KeptMemory, *, trust_run: bool = False
) -> tuple[Memory, str]:
    """Return the memory that the run belongs to, or else what the run itself can tell."""
    run = resumed.run
    then = change.moment
    now = kept.moment
    found = kept.load()
    if then and now and then.checkout.branch != now.checkout.branch:
        if not found or found[0].id != change.memory:
            found = KeptMemory(resumed.session.project, then.checkout, change.name).load() or found
    elif then and then.entry and not change.name and not kept.includes(then):
        raise HistoryError(
            f"run {run.id} is about an earlier {then.checkout.name}, which was deleted or started "
            "anew. Run `so review` for what is here now."
        )
    if found and found[0].id == change.memory:
        return found[0], run.id
    if found and found[1] != run.id:
        kept.leave_alone()  # it is that of a review which has started afresh since
    # A memory that has gone missing is no proof of anything having been read.
    trusted = trust_run or bool(found) or not change.memory
    return replace(memory_from(run, resumed.session, trusted=trusted), id=change.memory), run.id
