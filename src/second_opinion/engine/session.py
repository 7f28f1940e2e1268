"""One command's work with a panel. Protocols are functions over `Session.run_round`."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from second_opinion.cancel import Cancel
from second_opinion.engine.caller import Caller
from second_opinion.engine.seats import Seats
from second_opinion.errors import InputError, SoError
from second_opinion.history.recorder import Recorder
from second_opinion.history.records import End
from second_opinion.masking import mask
from second_opinion.model.call import Usage
from second_opinion.model.reply import Answered, Ask, Event, Exchange, Failed, Prompt, Round
from second_opinion.model.result import SCHEMA, Result
from second_opinion.model.seat import Panel
from second_opinion.text.names import join_names

if TYPE_CHECKING:
    from second_opinion.target.snapshot import Snapshot

T = TypeVar("T")
R = TypeVar("R", bound=Result)

# After one of these, a seat's remaining calls in the round could only fail the same way.
_LASTING = ("auth", "setup", "model", "quota", "tampered")


class Limits(Struct, frozen=True, kw_only=True):
    timeout: float  # for each call
    max_calls: int  # asks in one command; retries and fallbacks are bounded on top of it
    parallel: int  # calls at once to one seat


class Session:
    """Nothing is copied, recorded or spent until the first round has passed the budget."""

    def __init__(
        self,
        panel: Panel,
        *,
        seats: Seats,
        limits: Limits,
        cancel: Cancel,
        progress: Callable[[Event], None],
        before_spending: Callable[[Sequence[Ask[Any]]], None],
        open_round: Callable[[], Recorder],
        take_snapshot: "Callable[[int], Snapshot] | None",
    ) -> None:
        self.panel = panel
        self.seats = seats
        self.limits = limits
        self.cancel = cancel
        self.progress = progress
        self.notices: list[str] = []
        self.replies: list[Answered[Any] | Failed] = []
        self.snapshot: Snapshot | None = None
        self._before_spending = before_spending
        self._open_round = open_round
        self._take_snapshot = take_snapshot
        self._folders: dict[str, Path] = {}
        self._recorder: Recorder | None = None
        self._kept: dict[str, object] = {}
        self._stack = ExitStack()
        self._calls = 0
        self._began = time.monotonic()

    def conduct(self, protocol: Callable[["Session"], R]) -> R:
        """Run a protocol, complete its result and record it."""
        with self._stack:
            try:
                result = protocol(self)
            except SoError as error:
                if self._recorder:
                    self._recorder.save(
                        "end", End(exit_code=int(error.exit_code), error=str(error))
                    )
                raise
            return self._finish(result)

    @property
    def calls_left(self) -> int:
        return self.limits.max_calls - self._calls

    def affordable(self, asks: Sequence[Ask[T]], *, reserve: int = 0) -> Sequence[Ask[T]]:
        """For a step that can be done in part: the asks that the budget has room for; none after an interrupt."""
        if not self._calls:
            return asks  # nothing is spent yet, so `run_round` can still refuse the whole
        room = 0 if self.cancel.reason else max(self.calls_left - reserve, 0)
        if len(asks) > room and not self.cancel.reason:
            self.notices.append(
                f"The budget left out {len(asks) - room} further calls. --max-calls raises it."
            )
        return asks[:room]

    def keep(self, name: str, value: object) -> None:
        """Store something that a later round will need, as `name`.json in this round's folder."""
        if self._recorder:
            self._recorder.save(name, value)
        else:
            self._kept[name] = value

    def begin(self, asks: Sequence[Ask[Any]] = (), *, reserve: int = 0) -> Recorder:
        """Pass the budget and consent for `asks`, then take the snapshot and claim the round, if that is yet to do.

        `run_round` calls this. A protocol calls it first when it has slow work of its own to do before the asks.
        """
        if len(asks) + reserve > self.calls_left:
            raise self._over_budget(asks, reserve)
        if not self._recorder:
            self._before_spending(asks)
            if asks:
                self._copy_project()
            self._recorder = self._open_round()
            self._stack.enter_context(self._recorder.open(self.cancel))
            for name, value in self._kept.items():
                self._recorder.save(name, value)
        return self._recorder

    def run_round(self, asks: Sequence[Ask[T]], *, reserve: int = 0) -> Round[T]:
        """Put every ask at once. Each yields one reply, whatever happens. `reserve` counts calls that may follow."""
        if not asks:
            return Round(())
        recorder = self.begin(asks, reserve=reserve)
        masked = {
            text: mask(text)
            for text in {text for ask in asks for text in (ask.prompt.system, ask.prompt.text)}
        }
        asks = [
            replace(ask, prompt=Prompt(masked[ask.prompt.system], masked[ask.prompt.text]))
            for ask in asks
        ]
        queues: dict[str, deque[tuple[int, Ask[T]]]] = {}
        for number, ask in enumerate(asks, self._calls + 1):
            queues.setdefault(ask.panelist.label, deque()).append((number, ask))
        self._calls += len(asks)
        for label in queues:
            self.progress(Event(label, "started"))
        replies = self._work_through(queues, recorder)
        self.replies += replies
        return Round(replies)

    def _work_through(
        self, queues: dict[str, deque[tuple[int, Ask[T]]]], recorder: Recorder
    ) -> tuple[Answered[T] | Failed, ...]:
        replies: dict[int, Answered[T] | Failed] = {}
        lasting: dict[str, Failed] = {}
        left = {label: len(queue) for label, queue in queues.items()}
        mutex = threading.Lock()
        bugs: list[BaseException] = []

        def work(label: str) -> None:
            try:
                while True:
                    with mutex:
                        if not queues[label]:
                            return
                        number, ask = queues[label].popleft()
                    prompt = recorder.save_prompt(ask.prompt)
                    earlier = lasting.get(label)
                    reply = (
                        replace(earlier, usage=Usage())
                        if earlier
                        else self._call(number, ask, recorder)
                    )
                    after = "/".join(Path(ask.after.transcripts).parts[-2:]) if ask.after else ""
                    recorder.save_call(number, prompt, after, reply)
                    with mutex:
                        replies[number] = reply
                        if isinstance(reply, Failed) and reply.kind in _LASTING:
                            lasting.setdefault(label, reply)
                        left[label] -= 1
                        self.progress(_outcome(reply, left[label]))
            except BaseException as error:  # noqa: BLE001 - raised again below, on the caller's thread
                bugs.append(error)

        workers = [
            threading.Thread(target=work, args=[label], daemon=True)
            for label, queue in queues.items()
            for _ in range(min(len(queue), self.limits.parallel))
        ]
        for worker in workers:
            worker.start()
        _join(workers, self.cancel)
        if bugs:
            raise bugs[0]
        tampered = {
            r.label: r for r in replies.values() if isinstance(r, Failed) and r.kind == "tampered"
        }
        return tuple(
            replace(tampered[reply.label], usage=reply.usage) if reply.label in tampered else reply
            for _, reply in sorted(replies.items())
        )

    def _call(self, number: int, ask: Ask[T], recorder: Recorder) -> Answered[T] | Failed:
        folder = self._folders.get(ask.panelist.label)
        started = round(time.monotonic() - self._began, 1)
        reply = Caller(
            ask,
            seats=self.seats,
            seated=[
                seat for each in self.panel.everyone for seat in (each.seat, *each.seat.fallback)
            ],
            cancel=self.cancel,
            timeout=self.limits.timeout,
            workspace=folder,
            private=self.snapshot.private if self.snapshot else (),
            transcripts=recorder.folder / f"call-{number}" if recorder.folder else None,
            progress=self.progress,
        ).reply()
        reply = replace(reply, started=started)
        if self.snapshot and folder and (changed := self.snapshot.tampered(folder)):
            common = {field: getattr(reply, field) for field in Exchange.__struct_fields__}
            return Failed(
                **common,
                kind="tampered",
                error=f"it changed its copy of the project: {join_names(changed)}",
            )
        return reply

    def _copy_project(self) -> None:
        """Locked-down seats share one copy. Any other gets its own, so that a change has one possible author."""
        readers = [
            each
            for each in self.panel.everyone
            if self._take_snapshot and self.seats.reads_files(each.seat)
        ]
        owners = {
            each.label: "" if self.seats.locked_down(each.seat) else each.label for each in readers
        }
        if self._take_snapshot and (copies := list(dict.fromkeys(owners.values()))):
            self.snapshot = self._stack.enter_context(self._take_snapshot(len(copies)))
            self._folders = {
                label: self.snapshot.folders[copies.index(owner)] for label, owner in owners.items()
            }

    def _finish(self, result: R) -> R:
        recorder = self.begin()
        result = replace(
            result,
            schema=SCHEMA,
            run=recorder.run,
            round=recorder.number,
            profile=self.panel.profile,
            anonymous=self.panel.anonymous,
            cancelled=bool(self.cancel.reason),
            seconds=round(time.monotonic() - self._began, 1),
            usage=sum((reply.usage for reply in self.replies), Usage()),
            notices=(*self.notices, *result.notices),
        )
        saved = recorder.finish(result, self.replies)
        if recorder.problem:
            notice = (
                f"This run could not be recorded {'in full ' if saved else ''}({recorder.problem})."
            )
            return replace(
                result, run=result.run if saved else "", notices=(*result.notices, notice)
            )
        return result

    def _over_budget(self, asks: Sequence[Ask[T]], reserve: int) -> InputError:
        needed = self._calls + len(asks) + reserve
        size = sum(len(ask.prompt.text) for ask in asks)
        return InputError(
            f"at this size ({size // 1024:,} KB of prompts) the work needs {needed} model calls, and the budget is "
            f"{self.limits.max_calls}. Send less, or raise it with --max-calls {needed}."
        )


def _outcome(reply: Answered[Any] | Failed, calls_left: int) -> Event:
    if calls_left:
        return Event(reply.label, "working", f"{calls_left} to go")
    if isinstance(reply, Failed):
        return Event(reply.label, "failed", reply.kind, reply.seconds)
    return Event(reply.label, "answered", seconds=reply.seconds)


def _join(workers: Sequence[threading.Thread], cancel: Cancel) -> None:
    """A library caller's Ctrl-C arrives as an exception. End the seats before it goes on its way."""
    try:
        for worker in workers:
            worker.join()
    except BaseException:
        cancel.fire()
        for worker in workers:
            worker.join()
        raise
