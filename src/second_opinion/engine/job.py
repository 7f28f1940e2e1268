"""What every model-calling command does around its protocol."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from msgspec.structs import replace

from second_opinion import blind
from second_opinion.cancel import Cancel
from second_opinion.config.find import load_config
from second_opinion.config.schema import Profile
from second_opinion.config.values import parse_duration
from second_opinion.engine.consent import require_consent
from second_opinion.engine.seating import check_seat_options, chosen_profile, seat_panel
from second_opinion.engine.seats import BYTES_PER_TOKEN, Seats
from second_opinion.engine.session import Limits, Session
from second_opinion.errors import Interrupted, UsageError
from second_opinion.history.recorder import Recorder
from second_opinion.history.store import Store
from second_opinion.masking import sanitize
from second_opinion.model.options import Options
from second_opinion.model.plan import Delivery, Plan
from second_opinion.model.reply import Ask
from second_opinion.model.result import Result
from second_opinion.model.seat import Panel, Seat
from second_opinion.model.target import Checkout, MaskedKey, Target
from second_opinion.nesting import refuse_if_nested
from second_opinion.target.branches import checked_out
from second_opinion.target.project import Project
from second_opinion.target.tree import Tree, edited_files
from second_opinion.text.names import join_names

if TYPE_CHECKING:
    from second_opinion.target.snapshot import Snapshot

P = ParamSpec("P")
R = TypeVar("R", bound=Result)

_DRY_RUN = ContextVar("dry_run", default=False)


class _Planned(Exception):
    def __init__(self, plan: Plan) -> None:
        self.plan = plan


def dry_run(command: Callable[P, Result], /, *args: P.args, **kwargs: P.kwargs) -> Plan:
    """What `command(*args, **kwargs)` would send to whom in its first round. Nothing is called, run or stored."""
    token = _DRY_RUN.set(True)
    try:
        command(*args, **kwargs)
    except _Planned as planned:
        return planned.plan
    finally:
        _DRY_RUN.reset(token)
    return Plan(subject="", files=(), deliveries=(), notices=())


class Job:
    def __init__(self, options: Options) -> None:
        refuse_if_nested()
        if unknown := sorted(options.keys() - Options.__optional_keys__):
            raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
        check_seat_options(options)
        self.options = options
        self.dry = _DRY_RUN.get()
        self.cwd = Path(options.get("cwd") or "").absolute()
        self.cancel = options.get("cancel") or Cancel()
        self.config = load_config(options.get("config"))
        self.settings = self.config.settings
        self.limits = Limits(
            timeout=_seconds(options.get("timeout")) or parse_duration(self.settings.timeout),
            max_calls=options.get("max_calls") or self.settings.max_calls,
            parallel=self.settings.parallel,
        )
        self.seats = Seats(self.settings.backends)
        self.notices: list[str] = []
        self._picked = False

    @cached_property
    def project(self) -> Project:
        project = Project.find(self.cwd, cancel=self.cancel, private=[self.config.path])
        project.sends_secret_files = bool(self.options.get("send_secret_files"))
        return project

    @cached_property
    def checkout(self) -> Checkout | None:
        return checked_out(self.project)

    @cached_property
    def profile(self) -> tuple[str, Profile]:
        if chosen := chosen_profile(self.config, self.options):
            return chosen
        from second_opinion.engine.discover import propose

        self._picked = True
        return "panel", propose(self.seats, self.cancel)

    @cached_property
    def panel(self) -> Panel:
        return seat_panel(*self.profile, self.settings, self.options)

    def note_masked(self, keys: Sequence[MaskedKey]) -> None:
        if keys:
            places = join_names([f"{key.file}:{key.line} ({key.kind})" for key in keys], 50)
            self.notices.append(
                f"Masked before sending: {places}. Replace any such key that is real."
            )

    def run(
        self,
        protocol: Callable[[Session], R],
        *,
        command: str,
        subject: str,
        mode: str = "",
        files: Sequence[str] = (),
        tree: Tree | None = None,
        target: Target | None = None,
        claim: Callable[[], Recorder] | None = None,
    ) -> R:
        """Seats with file tools get a snapshot of `tree`. `claim` continues a run, in place of starting one."""
        store = Store()
        subject = sanitize(subject)[:500]

        def before_spending(asks: Sequence[Ask[Any]]) -> None:
            if self.cancel.reason:
                raise Interrupted("interrupted before anything was sent.")
            if self.dry:
                deliveries = self._deliveries(asks, grants_files=bool(tree))
                notices = tuple(session.notices)
                raise _Planned(
                    Plan(
                        subject=subject, files=tuple(files), deliveries=deliveries, notices=notices
                    )
                )
            if asks:
                self._get_consent()

        def open_round() -> Recorder:
            # Before `started`, after which the caller is free to switch branches.
            checkout = self.checkout
            if claim:
                recorder = claim()
            elif self.settings.history:
                recorder = store.create(
                    cwd=self.cwd,
                    root=self.project.root,
                    checkout=checkout,
                    config=self.config.path,
                    command=command,
                    mode=mode or command,
                    subject=subject,
                    panel=self.panel,
                )
            else:
                recorder = Recorder()
            if started := self.options.get("started"):
                started(recorder.run)  # it may move the work to another process
            recorder.start(command, checkout)
            return recorder

        def take_snapshot(copies: int) -> "Snapshot":
            from second_opinion.target.snapshot import Snapshot

            assert tree
            return Snapshot(tree, copies, target)

        def watched(session: Session) -> R:
            result = protocol(session)
            if moved := self._moved(session, target):
                session.notices.append(
                    f"The working tree changed during the run ({join_names(moved)}); seats saw it before."
                )
            return result

        session = Session(
            self.panel,
            seats=self.seats,
            limits=self.limits,
            cancel=self.cancel,
            progress=self.options.get("progress") or (lambda _: None),
            before_spending=before_spending,
            open_round=open_round,
            take_snapshot=take_snapshot if tree else None,
        )
        session.notices += self.notices
        if tree:
            session.keep("workspace", tree.revision)
        if target:  # so that a follow-up's snapshot leaves out the same files
            session.keep("scope", replace(target, files=(), masked=(), intent="", guidance=()))
        result = session.conduct(watched)
        store.prune(self.settings.history_days)
        return blind.view(result, reveal=self.options.get("reveal", False))

    def _moved(self, session: Session, target: Target | None) -> list[str]:
        if session.snapshot:
            return session.snapshot.moved()
        return edited_files(self.project, target) if target else []

    def _get_consent(self) -> None:
        require_consent(
            self.panel,
            self.seats,
            self.options,
            saving_to=str(self.config.path) if self._picked else "",
        )
        if self._picked:
            from second_opinion.config.edit import add_profile, editing

            with editing(self.config.path) as document:
                add_profile(document, *self.profile)

    def _deliveries(self, asks: Sequence[Ask[Any]], *, grants_files: bool) -> tuple[Delivery, ...]:
        def delivery(seat: Seat, role: str, own: Sequence[Ask[Any]]) -> Delivery:
            traits = self.seats.traits(seat)
            size = sum(
                len(ask.prompt.system.encode()) + len(ask.prompt.text.encode()) for ask in own
            )
            return Delivery(
                seat=seat.spec,
                recipient=traits.recipient,
                calls=len(own),
                bytes=size,
                tokens=size // BYTES_PER_TOKEN,
                reads_files=grants_files and traits.reads_files,
                role=role,
                retention=traits.retention,
            )

        rows = []
        for each in self.panel.everyone:
            role = (
                "chair"
                if each == self.panel.chair
                else "advisory"
                if each.seat.advisory
                else "panelist"
            )
            rows.append(delivery(each.seat, role, [ask for ask in asks if ask.panelist == each]))
            rows += [delivery(seat, "fallback", ()) for seat in each.seat.fallback]
        return tuple(sorted(rows, key=lambda row: (not row.calls, row.seat)))


def _seconds(timeout: float | str | None) -> float:
    try:
        seconds = parse_duration(timeout) if isinstance(timeout, str) else timeout or 0
    except ValueError as error:
        raise UsageError(f"--timeout: {error}") from error
    if not seconds >= 0:
        raise UsageError("--timeout cannot be negative.")
    return seconds
