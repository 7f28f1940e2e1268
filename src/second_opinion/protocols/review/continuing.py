"""Opens a change's memory, holds one round on it, and stores what that adds. Every round comes through here."""

import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from second_opinion.engine.assignment import Assignment, NextRound
from second_opinion.engine.material import scripts_for, shared_tree
from second_opinion.engine.session import Session
from second_opinion.errors import HistoryError
from second_opinion.history.memories import PASSING, KeptMemory
from second_opinion.history.run import Run
from second_opinion.history.store import Store
from second_opinion.masking import sanitize
from second_opinion.model.inputs import ReviewInputs
from second_opinion.model.memory import Carried, Memory
from second_opinion.model.reply import Event
from second_opinion.model.seat import Panel
from second_opinion.model.target import Checkout, Target
from second_opinion.protocols.review.aliases import with_families, without_families
from second_opinion.protocols.review.conclude import remember
from second_opinion.protocols.review.readers import (
    filters_hash,
    labels_of,
    same_seats,
    with_known_labels,
)
from second_opinion.protocols.review.recall import Recall
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.protocols.review.state import ReviewState
from second_opinion.target.branch_life import Moment, only_branch_at
from second_opinion.target.files import digest
from second_opinion.target.tree import Tree
from second_opinion.text.names import join_names

if TYPE_CHECKING:
    from second_opinion.engine.scripts import Scripts

Step = Callable[[ReviewState, "Scripts | None"], ReviewResult]


class Change(Struct, frozen=True, kw_only=True):
    """`round-N/change.json`: which change a round belongs to, and how its panel was chosen."""

    name: str = ""  # empty for the work on a branch
    branch: Checkout | None = None  # if that is not the one checked out
    scope: str = ""  # empty if the target is the whole of the change
    memory: str = ""  # the ID of its memory
    moment: Moment | None = None
    chair: str | None = None
    no_chair: bool = False
    teams_fail_on: bool = False  # no --fail-on was given


def change_of(session: Session, target: Target, *, named: bool) -> Change:
    """Say which change a target belongs to. `named` is whether the user chose its kind."""
    spec = target.spec
    project = session.project
    change = Change(
        chair=session.options.get("chair"), no_chair=bool(session.options.get("no_chair"))
    )
    scope = filters_hash(project, target)
    if named and spec.kind not in ("base", "files", "patch"):
        scope = digest([spec.kind, target.base, scope])[:12]
    change = replace(change, scope=scope)
    if spec.kind == "files":
        return replace(change, name=digest(sorted(map(project.relative, spec.files))))
    if spec.kind == "patch":
        return replace(change, name=f"{PASSING}{target.digest}")
    commit = target.revision.commit
    if not commit or (session.checkout and session.checkout.commit == commit):
        return change
    if branch := only_branch_at(project, commit):
        return replace(change, branch=Checkout(branch, commit))
    return replace(change, name=f"{PASSING}{target.base}..{commit}")


def kept_memory(session: Session, change: Change) -> KeptMemory:
    return KeptMemory(session.project, change.branch or session.checkout, change.name)


def hold_round(
    session: Session,
    inputs: ReviewInputs,
    panel: Panel,
    change: Change,
    step: Step,
    *,
    command: str = "review",
    open_memory: Callable[[KeptMemory], tuple[Memory, str] | None] = KeptMemory.load,
    carried: Carried | None = None,
) -> ReviewResult:
    """Run `step` on the change's memory: the `carried` one, or else what `open_memory` finds.

    That gives the memory and the run to add the round to, or None to start afresh.
    """
    kept = None if carried else kept_memory(session, change)
    stores = kept if session.settings.history and not session.dry else None
    waiting = Event("Review", "working", "waiting for another review of this change")
    with (
        stores.alone(session.cancel, partial(session.progress, waiting))
        if stores
        else nullcontext()
    ):
        found = open_memory(kept) if kept else None
        memory, run_id = found or (
            with_families(carried.memory, panel) if carried else Memory(),
            "",
        )
        panel = with_known_labels(panel, memory.labels)
        memory = replace(
            memory, id=memory.id or os.urandom(6).hex(), labels=memory.labels | labels_of(panel)
        )
        run = Run(Store().folder / run_id) if run_id else None
        next_round = _next_round(session, run, panel, memory, change)
        tree = Tree(session.project, inputs.target.revision, inputs.target)
        shared = shared_tree(session, inputs, tree)
        recall = Recall(
            memory,
            inputs,
            tree,
            panel,
            lenses=session.settings.lenses,
            shared=bool(shared),
            scope=change.scope,
            past=partial(past_targets, run),
        )
        target = inputs.target
        assignment = Assignment(
            command=command if next_round else "review",
            panel=panel,
            subject=f"{target.description}: {inputs.note}" if inputs.note else target.description,
            files=recall.paths_to_send(),
            tree=shared,
            target=target,
            continues=next_round,
            first_round=memory.round + 1,
        )
        if stores and not next_round:
            _point_to_new_run(session, stores, memory)
        sandbox = nullcontext() if command == "cross" else scripts_for(session, inputs, tree)
        with sandbox as scripts, session.conduct(assignment):
            moment = kept.moment if kept else None
            session.keep("change", replace(change, memory=memory.id, moment=moment))
            session.keep("basis", replace(inputs, command=sanitize(inputs.command)))
            state = ReviewState(session, inputs, tree, recall, run if next_round else None)
            result = step(state, scripts)
            aside = [
                each.id for each in memory.findings if each.blocking and not recall.concerns(each)
            ]
            if aside:
                session.notices.append(f"Still open, outside this target: {join_names(aside)}.")
            if carried:
                carried.memory = without_families(remember(state, result))
            elif stores:
                _store(session, stores, remember(state, result))
            is_default = bool(stores) and not (change.name or change.branch or change.scope)
            skipped = bool(carried) and result.has_nothing_to_review
            return session.finish(replace(result, continues=is_default, skipped=skipped))


def _next_round(
    session: Session, run: Run | None, panel: Panel, memory: Memory, change: Change
) -> NextRound | None:
    """Return the run's next round, unless the run is gone, or was made by other seats or elsewhere.

    A narrower target gets a run of its own, so that its verdict does not take the place of this one.
    """
    if not run:
        return None
    with suppress(HistoryError):
        header = run.header
        stored = next((each for each in reversed(run.rounds()) if each.has("change")), None)
        if stored and change.scope not in ("", stored.read("change", Change).scope):
            return None
        last = max((each.number for each in run.rounds()), default=0)
        same_config = header.config in ("", str(session.config.path))
        if same_seats(header.panel, panel) and same_config and header.dir == str(session.cwd):
            return NextRound(run, max(last, memory.round) + 1, exclusive=False)
    return None


def past_targets(run: Run | None) -> Iterator[Target]:
    """Yield what each round of a run read, newest first, as far as that can be read."""
    with suppress(HistoryError):
        for stored in reversed(run.rounds()) if run else ():
            if stored.has("basis"):
                yield stored.read("basis", ReviewInputs).target


def _point_to_new_run(session: Session, kept: KeptMemory, memory: Memory) -> None:
    """Name the run in the memory before its first call, so that its answers outlive a kill."""
    then = session.options.get("started")

    def started(run: str) -> None:
        with suppress(OSError):  # the end of the round reports it
            kept.save(memory, run)
        if then:
            then(run)

    session.options["started"] = started


def _store(session: Session, kept: KeptMemory, memory: Memory) -> None:
    recorder = session.begin()
    try:
        kept.save(memory, recorder.run)
    except OSError as error:
        if not recorder.problem:
            session.notices.append(
                f"This round could not be remembered ({error.strerror}), so the next repeats it."
            )
    kept.forget_ended(session.settings.history_days)
