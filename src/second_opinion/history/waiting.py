"""Waiting for a run that another process works on, and cancelling it."""

from collections.abc import Sequence

from msgspec.structs import replace

from second_opinion import blind
from second_opinion.cancel import Cancel
from second_opinion.errors import HistoryError
from second_opinion.history.listing import rounds_of
from second_opinion.history.lookup import LAST, find_run
from second_opinion.history.records import Start
from second_opinion.model.options import StrPath
from second_opinion.model.result import Result
from second_opinion.model.rounds import is_followup, standing
from second_opinion.nesting import refuse_if_nested

_POLL_SECONDS = 0.05
_CANCEL_SECONDS = 20


def wait_for_run(
    run: str = LAST,
    *,
    timeout: float | None = None,
    reveal: bool = False,
    cancel: Cancel | None = None,
    cwd: StrPath | None = None,
) -> Result:
    """Wait for the run, and return its latest verdict, or if it has none, its last answer.

    After `timeout` it is an `Unfinished` instead.
    """
    result, *followups = wait_for_rounds(
        run, timeout=timeout, reveal=reveal, cancel=cancel, cwd=cwd
    )
    if not followups:
        return result
    notice = (
        f"This verdict stands. `so runs show {result.run}` has the follow-ups that came after it."
    )
    return replace(result, notices=(*result.notices, notice))


def wait_for_rounds(
    run: str,
    *,
    timeout: float | None = None,
    reveal: bool = False,
    cancel: Cancel | None = None,
    cwd: StrPath | None = None,
) -> Sequence[Result]:
    """Return what `wait_for_run` does, and then the follow-ups since."""
    refuse_if_nested()
    rounds = rounds_of(find_run(run, cwd))
    results: list[Result] = []
    with (cancel or Cancel()).within(timeout) as deadline:
        for each in reversed(rounds):
            while each.state() == "running" and not deadline.wait(_POLL_SECONDS):
                pass
            running = each.state() == "running"
            results.insert(0, blind.view(each.result(), reveal=reveal))
            if running:
                return results[:1]
            if not is_followup(results[0]):
                break
    return standing(results)


def cancel_run(run: str, *, cwd: StrPath | None = None) -> bool:
    """End the run's seats and wait for its worker to record what it has. False if nothing was running."""
    refuse_if_nested()
    found = find_run(run, cwd)
    running = [each for each in found.rounds() if each.state() == "running"]
    with Cancel().within(_CANCEL_SECONDS) as deadline:
        for each in running:
            each.request_cancel()
        while any(each.state() == "running" for each in running):
            if deadline.wait(_POLL_SECONDS):
                pids = ", ".join(str(each.read("start", Start).pid) for each in running)
                raise HistoryError(
                    f"run {found.id} does not respond. End its process ({pids}) yourself."
                )
    return bool(running)
