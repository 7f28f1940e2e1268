"""`so debate`."""

from collections.abc import Sequence
from typing import Unpack

from msgspec.structs import replace

from second_opinion.config.values import nearest
from second_opinion.engine.job import Job
from second_opinion.engine.material import seat_voters
from second_opinion.engine.named_files import NamedFiles, not_attached
from second_opinion.errors import InputError, UsageError
from second_opinion.masking import sanitize
from second_opinion.model.family import seat_family
from second_opinion.model.options import Options, StrPath
from second_opinion.prompts import Quoter, paragraphs
from second_opinion.protocols.debate import protocol
from second_opinion.protocols.debate.result import DebateResult, Style
from second_opinion.target.tree import Tree

MAX_TURNS = 12

_TURN_ROOM = 1500  # bytes kept free for each turn to come


def debate(
    question: str = "",
    *,
    files: Sequence[StrPath] = (),
    style: Style = "opponents",
    turns: int = 4,
    **options: Unpack[Options],
) -> DebateResult:
    """Have two seats argue a question, as `opponents` or as proposer and `critic`. A failed turn ends the debate."""
    job = Job(options)
    if not question.strip():
        raise InputError(
            'the question is empty. Give one, as in: so debate "Should we split the service?"'
        )
    if style not in protocol.ROLES:
        raise UsageError(f"--style {style!r} is not a style. {nearest(style, protocol.ROLES)}")
    if turns % 2 or not 2 <= turns <= MAX_TURNS:
        raise UsageError(
            f"--turns must be even, so that each side has as many, and from 2 to {MAX_TURNS}."
        )
    _seat_two(job)
    quote, question = Quoter(), sanitize(question).strip()
    room = min(job.seats.room(each.seat) for each in job.panel.panelists) - turns * _TURN_ROOM
    blocks = [quote("question", question)]
    named = NamedFiles(job)
    documents = named.documents(files)
    blocks += [quote("file", document.text, path=document.name) for document in documents]
    if named.withheld:
        blocks.append(quote("not-attached", not_attached(named.withheld)))
    if (size := len((opening := paragraphs(*blocks)).encode())) > room:
        raise InputError(
            f"the size of the question and its files is {size // 1024:,} KB, and {turns} turns leave a seat room for "
            f"{max(room, 0) // 1024:,} KB. Attach less, or raise that seat's context_tokens."
        )
    revision = job.project.workspace(options.get("repo"), default=False)
    if job.dry:
        job.notices.append(
            f"These are the first 2 of {turns} turns. Each also carries what was said before it."
        )
    return job.run(
        lambda session: protocol.debate(session, question, opening, style, turns),
        command="debate",
        subject=question,
        files=[document.name for document in documents],
        tree=Tree(job.project, revision) if revision else None,
    )


def _seat_two(job: Job) -> None:
    """The profile's first seat, and the next of another family. They speak in their labels' order, which is blind."""
    families = seat_voters(job)
    configured = job.profile[1].panelists
    first, *others = sorted(job.panel.panelists, key=lambda each: configured.index(each.seat))
    if not others:
        raise UsageError("a debate needs two seats. Name them with --with, twice.")
    second = min(
        others,
        key=lambda each: seat_family(each.seat, configured) == seat_family(first.seat, configured),
    )
    if families == 1:
        job.notices.append("Both sides are of one model family.")
    if others[1:]:
        job.notices.append("Two of the panel's seats take part. Choose others with --with, twice.")
    job.panel = replace(
        job.panel, panelists=tuple(each for each in job.panel.panelists if each in (first, second))
    )
