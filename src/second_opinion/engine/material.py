"""What `check` and `audit` share: each seat gets the whole target in one prompt, and each must answer."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import asdict, replace

from second_opinion.blind import own_words
from second_opinion.config.values import parse_duration
from second_opinion.engine.job import Job
from second_opinion.engine.session import Session
from second_opinion.errors import InputError, UsageError
from second_opinion.findings.quotes import QuoteIndex
from second_opinion.model.evidence import OUTPUT, CommandRun
from second_opinion.model.family import voting_families
from second_opinion.model.inputs import ReviewInputs
from second_opinion.model.reply import Answer, Ask, Failed
from second_opinion.model.result import SeatReport, opinion_of
from second_opinion.model.target import Document, Target, TargetFile
from second_opinion.paths import given_path
from second_opinion.prompts import Quoter
from second_opinion.target.readable import Readable
from second_opinion.target.tree import Tree

if TYPE_CHECKING:
    from second_opinion.engine.scripts import Scripts

T = TypeVar("T")

_SLACK = 1000  # what the engine adds to a prompt
_OUTPUT_ROOM = 9000


class Material:
    def __init__(
        self,
        session: Session,
        basis: ReviewInputs,
        tree: Tree,
        sources: Sequence[Document] = (),
        *,
        shared: bool,
    ) -> None:
        """Quotes are looked for in the target, in `sources`, in the command's output and, if `shared`, in `tree`."""
        self.session, self.basis, self.tree = session, basis, tree
        self.quote = Quoter()
        self.command: CommandRun | None = None
        self._sources = sources
        self._readable = Readable(tree if shared else None)
        self.index = self._index()

    def begin(self, build: Callable[[], list[Ask[T]]], *, spare: int = 0) -> list[Ask[T]]:
        """Refuse what does not fit, run the user's command, and return the asks that carry its result."""
        asks = build()
        for ask in asks:
            size = len(f"{ask.prompt.system}{ask.prompt.text}".encode()) + _SLACK + spare
            size += _OUTPUT_ROOM * bool(self.basis.command)
            if size > (room := self.session.seats.room(ask.panelist.seat)):
                raise InputError(
                    f"the target is too large: the prompt's size would be {size // 1024:,} KB, a seat has room for "
                    f"{room // 1024:,} KB, and a gate trims nothing. Name fewer files, or raise that seat's "
                    "context_tokens."
                )
        self.session.begin(asks)
        if not self.basis.command:
            return asks
        from second_opinion.engine.command import run_command

        self.command = run_command(
            self.session, self.basis.command, self.tree.project.cwd, self.basis.target
        )
        self.index = self._index(Document(OUTPUT, self.command.output))
        return build()

    def _index(self, *more: Document) -> QuoteIndex:
        documents = [
            TargetFile(path=each.name, status="document", text=each.text)
            for each in (*self._sources, *more)
        ]
        return QuoteIndex(
            [*documents, *self.basis.target.files], self._readable.read, self._readable.paths
        )


def prose(session: Session, text: str, answer: Answer) -> str:
    return own_words(text, answer, anonymous=session.panel.anonymous)


def seat_report(reply: Answer | Failed, flaw: str) -> SeatReport:
    """`flaw` says why an answer does not count."""
    status = "failed" if isinstance(reply, Failed) else "invalid" if flaw else "complete"
    fields: dict[str, Any] = asdict(opinion_of(reply)) | {
        "output": "",
        "loss": flaw,
        "status": status,
    }
    return SeatReport(**fields)


def shared_tree(job: Job, basis: ReviewInputs, tree: Tree) -> Tree | None:
    """What seats with file tools may read: by default the project, if it is a repository."""
    repo = job.options.get("repo")
    return (
        tree if job.project.workspace(basis.repo if repo is None else repo, default=True) else None
    )


def scripts_for(
    job: Job, basis: ReviewInputs, tree: Tree
) -> AbstractContextManager["Scripts | None"]:
    if not basis.prove or job.dry:
        return nullcontext()
    from second_opinion.engine.scripts import open_scripts

    job.project.workspace(True, default=True)  # refuses a home folder
    sandbox = job.settings.sandbox
    expose = [given_path(folder) for folder in sandbox.expose]
    return open_scripts(
        tree, basis.target.base, expose=expose, timeout=parse_duration(sandbox.timeout)
    )


def seat_voters(job: Job) -> int:
    """Leave the chair and advisory seats out, so that nothing is sent to them. Returns the number of families."""
    if job.options.get("chair"):
        raise UsageError("this command has no chair. Drop --chair, or seat that model with --with.")
    if job.panel.voting != job.panel.panelists:
        job.notices.append("Advisory seats take no part in this command.")
    job.panel = replace(job.panel, panelists=job.panel.voting, chair=None)
    return len(voting_families(job.panel))


def require_whole(target: Target) -> None:
    """A gate judges all of its target or none."""
    gaps = [entry for entry in target.omitted if entry.stops_pass or not target.files]
    if gaps:
        raise InputError(
            f"{gaps[0].file} cannot be shown to reviewers ({gaps[0].reason}), and a gate trims nothing. "
            + ("Leave it out with --exclude." if target.files else "Name another target.")
        )
