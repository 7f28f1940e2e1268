"""What the steps of a review share: the target, the docket, and who has covered what."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from second_opinion.engine.session import Session
from second_opinion.errors import InputError
from second_opinion.findings.finding_list import FindingList, RaisedFinding
from second_opinion.findings.quotes import QuoteIndex
from second_opinion.model.contract import PROSE
from second_opinion.model.evidence import CommandRun
from second_opinion.model.finding import NotFound, Place, Statement
from second_opinion.model.inputs import ReviewInputs
from second_opinion.model.reply import Answered, Ask, Failed, Prompt
from second_opinion.model.reported import Reported, Role
from second_opinion.model.seat import Panelist
from second_opinion.model.target import Target, TargetFile
from second_opinion.prompts import Quoter, reviewer
from second_opinion.prompts.listing import Listing
from second_opinion.prompts.pieces import Piece, pack, split
from second_opinion.protocols.review import prompts as review
from second_opinion.protocols.review.grounds import Edits
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.target.again import changed_since
from second_opinion.target.changes import between
from second_opinion.target.files import digest
from second_opinion.target.readable import Readable
from second_opinion.target.tree import Tree

Reply = Answered[Statement] | Failed

_SLACK = 1000  # the system prompt, and what the engine adds to it
_LEAST_SPACE = 2000
_EXCERPT_REACH = 3


class Share(NamedTuple):
    """One call's worth of the target."""

    panelist: Panelist
    pieces: Sequence[int]
    prompt: Prompt


class Seen(NamedTuple):
    """A share, and what came back."""

    share: Share
    reply: Reply
    claims: list[RaisedFinding]
    named: list[str]  # the files under review that it says it read


class ReviewState:
    def __init__(
        self,
        session: Session,
        basis: ReviewInputs,
        tree: Tree,
        *,
        shared: bool,
        lenses: Mapping[str, str],
        earlier: ReviewResult | None = None,
        delta: Sequence[TargetFile] = (),
        past: Callable[[], Iterable[Target]] = tuple,
    ) -> None:
        """Unless the project is `shared` with the seats, nothing but the target is read, quoted or shown.

        `delta` is what changed since the `earlier` round. `past` gives the earlier rounds' targets, latest first.
        """
        self._tree, self._delta, self._past = tree, delta, past
        self._edits: dict[str, Edits] = {}
        self.session, self.basis, self.earlier, self.lenses = session, basis, earlier, lenses
        self.quote = Quoter()
        self.cwd = tree.project.cwd
        readable = Readable(tree if shared else None)
        self.read = readable.read
        self.index = QuoteIndex(basis.target.files, readable.read, readable.paths)
        self._since = QuoteIndex(delta, lambda _: None, lambda: ()) if delta else None
        self.listing = Listing(basis.target.files, self.read)
        self.docket = FindingList(
            self._locate,
            basis.fail_on,
            anonymous=session.panel.anonymous,
            known=(*earlier.findings, *earlier.unsettled) if earlier else (),
            advisory=earlier.advisory if earlier else (),
            last_number=earlier.last_number if earlier else 0,
        )
        self.command: CommandRun | None = earlier.command if earlier else None
        self.replies: list[Reply] = []  # of the round's main step
        self.further: list[tuple[Role, Reply]] = []
        self.pieces: list[Piece] = []
        self.seen: list[Seen] = []
        self.advisory = {each.label for each in session.panel.panelists if each.seat.advisory}

    @cached_property
    def state(self) -> str:
        return _state(self.basis.target)

    def has_changed(self, finding: Reported) -> bool:
        """Whether the code differs from that on which the finding was last held open."""
        return finding.held_on != self.state

    def edits_since(self, finding: Reported) -> Edits:
        """What has been edited since the finding was last held open, which may be several rounds ago."""
        if finding.held_on not in self._edits:
            before = next((each for each in self._past() if _state(each) == finding.held_on), None)
            self._edits[finding.held_on] = (
                self._edits_after(before) if before else Edits(self._delta, ())
            )
        return self._edits[finding.held_on]

    def _edits_after(self, before: Target) -> Edits:
        changes = changed_since(before, self.basis.target, self._tree)
        # The change shows a deleted or renamed file as it was in the base, and not as it was last reviewed.
        gone = {file.path if file.status == "deleted" else file.old_path for file in changes}
        lost = {
            file.path: file.text
            for file in before.files
            if file.path in gone and file.text is not None
        }
        return Edits(
            [*(file for file in changes if file.path not in lost), *between(lost, {})], before.files
        )

    def excerpt(self, finding: Reported) -> tuple[str, ...]:
        return self.listing.around(review.spot(finding), _EXCERPT_REACH)

    def share_out(
        self,
        files: Sequence[TargetFile],
        head: str,
        panelists: Sequence[Panelist],
        own: Mapping[str, str] = {},
    ) -> list[Share]:
        """Prompts that carry all of `files` to each panelist. `own` text goes with a panelist's first part."""
        lenses = {each.label: review.lens(each.seat.lens, self.lenses) for each in panelists}
        spaces = {
            each.label: self.space(each, head, lenses[each.label], own.get(each.label, ""))
            for each in panelists
        }
        if files and any(
            space < _LEAST_SPACE for label, space in spaces.items() if label not in self.advisory
        ):
            raise InputError(
                "the size of the brief, guidance and evidence leaves a seat no room for the target. "
                "Attach less, or raise that seat's context_tokens."
            )
        smallest = min(
            (space for space in spaces.values() if space >= _LEAST_SPACE), default=_LEAST_SPACE
        )
        self.pieces = split(files, smallest, self.quote)
        # Seats that get the same text share one copy of it.
        prompts: dict[tuple[range, str], Prompt] = {}
        shares = []
        for each in panelists:
            parts = pack((piece.size for piece in self.pieces), max(spaces[each.label], smallest))
            for number, part in enumerate(parts or [range(0)] * (each.label in own), 1):
                mine = own.get(each.label, "") if number == 1 else ""
                tail = "\n\n".join(
                    filter(None, (review.part(number, len(parts)), mine, lenses[each.label]))
                )
                if (part, tail) not in prompts:
                    prompts[part, tail] = reviewer.prompt(
                        head, *(self.pieces[index].text for index in part), tail
                    )
                shares.append(Share(each, part, prompts[part, tail]))
        return shares

    def with_command(self, share_out: Callable[[], list[Share]]) -> list[Share]:
        """Run the user's command, if any, between the checks that come before spending and the final prompts."""
        shares = share_out()
        if self.basis.command:
            from second_opinion.engine.command import run_command

            self.session.begin(
                [Ask(each.panelist, each.prompt, PROSE) for each in shares], reserve=1
            )
            self.command = run_command(
                self.session, self.basis.command, self.cwd, self.basis.target
            )
            return share_out()
        return shares

    def space(self, panelist: Panelist, *taken: str) -> int:
        return (
            self.session.seats.room(panelist.seat)
            - sum(len(text.encode()) for text in taken)
            - _SLACK
        )

    def batches(
        self, panelist: Panelist, findings: Sequence[Reported], head: str
    ) -> list[Sequence[Reported]]:
        """As few groups of findings as fit the panelist, code included."""
        sizes = (
            len(review.findings([finding], self.listing, self.quote).encode())
            for finding in findings
        )
        return [findings[run.start : run.stop] for run in pack(sizes, self.space(panelist, head))]

    def record(self, shares: Sequence[Share], replies: Iterable[Reply]) -> None:
        """Keep replies of the main step."""
        for share, reply in zip(shares, replies, strict=True):
            self.replies.append(reply)
            if isinstance(reply, Answered):
                self.seen.append(
                    Seen(share, reply, self.docket.claims_of(reply), self.named(reply))
                )
            else:
                self.seen.append(Seen(share, reply, [], []))

    def named(self, answer: Answered[Statement]) -> list[str]:
        paths = {file.path for file in (*self.basis.target.files, *self._delta)}
        resolved = (
            name if name in paths else self._resolve(name) for name in answer.value.reviewed
        )
        return [path for path in resolved if path and path in paths]

    def _resolve(self, name: str) -> str | None:
        return self.index.resolve(name) or (self._since.resolve(name) if self._since else None)

    def take_in(self, extra: Sequence[RaisedFinding] = ()) -> list[str]:
        """Admit the main step's findings. Returns the IDs that are new or newly blocking."""
        claims = [claim for each in self.seen for claim in each.claims]
        self.docket.admit_advisory(claim for claim in claims if claim.by in self.advisory)
        return self.docket.admit(
            [*(claim for claim in claims if claim.by not in self.advisory), *extra]
        )

    def take_asides(self, replies: Iterable[Reply]) -> list[str]:
        """Seats that were asked only to rule may still have seen something new."""
        answers = (reply for reply in replies if isinstance(reply, Answered))
        return self.docket.admit(
            (c for answer in answers for c in self.docket.claims_of(answer)), independent=False
        )

    def families(self) -> dict[str, str]:
        """The voting seats that have answered in the main step, each with the family that it answered as."""
        return {
            r.label: r.family
            for r in self.replies
            if isinstance(r, Answered) and r.label not in self.advisory
        }

    def _locate(self, file: str, line: int, quote: str) -> Place | NotFound:
        found = self.index.locate(file, line, quote)
        if isinstance(found, NotFound) and self._since:  # a line that came and went within the run
            removed = self._since.locate(file, line, quote)
            return removed if isinstance(removed, Place) else found
        return found


def _state(target: Target) -> str:
    """Tell one version of the reviewed code from another."""
    texts = {file.path: repr(file) if file.text is None else file.text for file in target.files}
    return digest(part for pair in texts.items() for part in pair)[:16]
