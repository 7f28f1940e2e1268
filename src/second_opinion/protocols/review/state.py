"""What the steps of a review share: the target, the findings, and who has covered what."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from second_opinion.engine.material import PROMPT_SLACK, Material
from second_opinion.engine.session import Session
from second_opinion.errors import InputError
from second_opinion.findings.finding_list import FindingList, RaisedFinding
from second_opinion.findings.quotes import QuoteIndex
from second_opinion.model.contract import PROSE
from second_opinion.model.finding import NotFound, Place, Statement
from second_opinion.model.inputs import ReviewInputs
from second_opinion.model.reply import Answered, Ask, Failed, Prompt
from second_opinion.model.reported import Reported, Role
from second_opinion.model.seat import Panelist
from second_opinion.model.target import Target, TargetFile
from second_opinion.prompts import reviewer
from second_opinion.prompts.listing import Listing
from second_opinion.prompts.pieces import Piece, pack, split
from second_opinion.prompts.related import pack_related
from second_opinion.protocols.review import prompts
from second_opinion.protocols.review.grounds import Edits, is_prose
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.target.changes import between
from second_opinion.target.files import digest
from second_opinion.target.recollect import changed_since
from second_opinion.target.tree import Tree

Reply = Answered[Statement] | Failed

_LEAST_SPACE = 2000
_EXCERPT_REACH = 3


class Share(NamedTuple):
    """One call's worth of the target."""

    panelist: Panelist
    pieces: Sequence[int]
    prompt: Prompt


class ShareReply(NamedTuple):
    """A share, and what came back."""

    share: Share
    reply: Reply
    claims: list[RaisedFinding]
    named: list[str]  # the files under review that it says it read


class ReviewState(Material):
    """One round of a review: its material, its findings and the replies so far."""

    def __init__(
        self,
        session: Session,
        inputs: ReviewInputs,
        tree: Tree,
        *,
        shared: bool,
        lenses: Mapping[str, str],
        earlier: ReviewResult | None = None,
        delta: Sequence[TargetFile] = (),
        past: Callable[[], Iterable[Target]] = tuple,
    ) -> None:
        """Start a round, from the findings of the `earlier` one if there was one.

        `delta` is what changed since then. `past` gives the earlier rounds' targets, latest first.
        """
        super().__init__(session, inputs, tree, shared=shared)
        self.earlier = earlier
        self.lenses = lenses
        self._delta = delta
        self._past = past
        self._edits: dict[str, Edits] = {}
        self._delta_index = QuoteIndex(delta, lambda _: None, lambda: ()) if delta else None
        self.listing = Listing(inputs.target.files, self.read)
        self.finding_list = FindingList(
            self._locate,
            inputs.fail_on,
            anonymous=session.panel.anonymous,
            place_gap=self._place_gap,
            known=(*earlier.findings, *earlier.unsettled) if earlier else (),
            advisory=earlier.advisory if earlier else (),
            last_number=earlier.last_number if earlier else 0,
        )
        self.command = earlier.command if earlier else None
        self.replies: list[Reply] = []  # of the round's main step
        self.further: list[tuple[Role, Reply]] = []
        self.pieces: list[Piece] = []
        self.share_replies: list[ShareReply] = []
        self.advisory = {each.label for each in session.panel.panelists if each.seat.advisory}

    @cached_property
    def code_version(self) -> str:
        """Return a digest that tells this version of the reviewed code from others."""
        return _code_version(self.inputs.target)

    def has_changed(self, finding: Reported) -> bool:
        """Say whether the code differs from that on which the finding was last held open."""
        return finding.held_on != self.code_version

    def edits_since(self, finding: Reported) -> Edits:
        """Return the edits since the finding was last held open, perhaps rounds ago."""
        if finding.held_on not in self._edits:
            before = next(
                (each for each in self._past() if _code_version(each) == finding.held_on), None
            )
            edits = self._edits_after(before) if before else Edits(self._delta, ())
            self._edits[finding.held_on] = edits
        return self._edits[finding.held_on]

    def _edits_after(self, before: Target) -> Edits:
        changes = changed_since(before, self.inputs.target, self.tree)
        # The change shows a deleted or renamed file as it was in the base, and not as it was last reviewed.
        gone = {file.path if file.status == "deleted" else file.old_path for file in changes}
        lost = {
            file.path: file.text
            for file in before.files
            if file.path in gone and file.text is not None
        }
        edited = [file for file in changes if file.path not in lost]
        return Edits([*edited, *between(lost, {})], before.files)

    def excerpt(self, finding: Reported) -> tuple[str, ...]:
        """Return the few numbered lines that a report shows with the finding."""
        return self.listing.around(prompts.spot(finding), _EXCERPT_REACH)

    def share_out(
        self,
        files: Sequence[TargetFile],
        head: str,
        panelists: Sequence[Panelist],
        own: Mapping[str, str] = {},
        task: str = "",
    ) -> list[Share]:
        """Split `files` into prompts, so that each panelist is sent all of them.

        A panelist's `own` text goes with its first part. `task` follows the files of each part.
        """
        lenses = {each.label: prompts.lens(each.seat.lens, self.lenses) for each in panelists}
        spaces = {
            each.label: self.space(each, head, task, lenses[each.label], own.get(each.label, ""))
            for each in panelists
        }
        voters_spaces = [space for label, space in spaces.items() if label not in self.advisory]
        if files and any(space < _LEAST_SPACE for space in voters_spaces):
            raise InputError(
                "the size of the brief, guidance and evidence leaves a seat no room for the target. "
                "Attach less, or raise that seat's context_tokens."
            )
        smallest = min(
            (space for space in spaces.values() if space >= _LEAST_SPACE), default=_LEAST_SPACE
        )
        self.pieces = split(files, smallest, self.quote)
        total = sum(piece.size for piece in self.pieces)
        names = ""
        if total > smallest:
            # Those who get a part are told of the whole, which takes some of their space.
            names = prompts.whole_change(self.inputs.target.files, self.quote, smallest)
            smallest -= len(names.encode())
            self.pieces = split(files, smallest, self.quote)
        # Seats that get the same text share one copy of it.
        built: dict[tuple[tuple[int, ...], str], Prompt] = {}
        shares = []
        for each in panelists:
            parts = pack_related(
                self.pieces, max(spaces[each.label] - len(names.encode()), smallest)
            )
            if not parts and each.label in own:
                parts = [()]
            for number, part in enumerate(parts, 1):
                own_text = own.get(each.label, "") if number == 1 else ""
                which = prompts.part(number, len(parts), names)
                ending = (which, task, own_text, lenses[each.label])
                tail = "\n\n".join(filter(None, ending))
                if (part, tail) not in built:
                    texts = (self.pieces[index].text for index in part)
                    built[part, tail] = reviewer.prompt(head, *texts, tail)
                shares.append(Share(each, part, built[part, tail]))
        return shares

    def with_command(self, share_out: Callable[[], list[Share]]) -> list[Share]:
        """Return the shares, with the output of --run in their prompts.

        They are built once before the command runs, so that size, budget and consent come first.
        """
        shares = share_out()
        if not self.inputs.command:
            return shares
        self.session.begin([Ask(each.panelist, each.prompt, PROSE) for each in shares], reserve=1)
        self.run_command()
        return share_out()

    def space(self, panelist: Panelist, *taken: str) -> int:
        """Return how many bytes of the panelist's prompt are left beside the `taken` texts."""
        used = sum(len(text.encode()) for text in taken)
        return self.session.seats.room(panelist.seat) - used - PROMPT_SLACK

    def batches(
        self, panelist: Panelist, findings: Sequence[Reported], head: str
    ) -> list[Sequence[Reported]]:
        """Group findings, with their code, into as few prompts as fit the panelist."""
        sizes = (
            len(prompts.findings([finding], self.listing, self.quote).encode())
            for finding in findings
        )
        return [findings[run.start : run.stop] for run in pack(sizes, self.space(panelist, head))]

    def record(self, shares: Sequence[Share], replies: Iterable[Reply]) -> None:
        """Keep replies of the main step."""
        for share, reply in zip(shares, replies, strict=True):
            self.replies.append(reply)
            if isinstance(reply, Answered):
                self.share_replies.append(
                    ShareReply(
                        share, reply, self.finding_list.claims_of(reply), self.files_named(reply)
                    )
                )
            else:
                self.share_replies.append(ShareReply(share, reply, [], []))

    def files_named(self, answer: Answered[Statement]) -> list[str]:
        """Return the files under review that the answer says it read."""
        paths = {file.path for file in (*self.inputs.target.files, *self._delta)}
        resolved = (
            name if name in paths else self._resolve(name) for name in answer.value.reviewed
        )
        return [path for path in resolved if path and path in paths]

    def _resolve(self, name: str) -> str | None:
        path = self.index.resolve(name)
        if not path and self._delta_index:
            return self._delta_index.resolve(name)
        return path

    def admit_findings(self, extra: Sequence[RaisedFinding] = ()) -> list[str]:
        """Admit the main step's findings. Returns the IDs that are new or newly blocking."""
        claims = [claim for each in self.share_replies for claim in each.claims]
        self.finding_list.admit_advisory(claim for claim in claims if claim.by in self.advisory)
        return self.finding_list.admit(
            [*(claim for claim in claims if claim.by not in self.advisory), *extra]
        )

    def admit_asides(self, replies: Iterable[Reply]) -> list[str]:
        """Admit new findings from seats that were asked only to rule, and return their IDs."""
        claims = []
        for reply in replies:
            if isinstance(reply, Answered):
                claims += self.finding_list.claims_of(reply)
        return self.finding_list.admit(claims, independent=False)

    def families(self) -> dict[str, str]:
        """Map each voting seat that answered in the main step to the family it answered as."""
        return {
            reply.label: reply.family
            for reply in self.replies
            if isinstance(reply, Answered) and reply.label not in self.advisory
        }

    def _place_gap(self, file: str, line: int) -> Place | None:
        """Return the line of a document under review at which a seat says something is missing."""
        path = self.index.resolve(file)
        return self.listing.line_near(path, line) if path and is_prose(path) else None

    def _locate(self, file: str, line: int, quote: str) -> Place | NotFound:
        found = self.index.locate(file, line, quote)
        if isinstance(found, NotFound) and self._delta_index:
            # The line may have come and gone within the run.
            removed = self._delta_index.locate(file, line, quote)
            return removed if isinstance(removed, Place) else found
        return found


def _code_version(target: Target) -> str:
    """Tell one version of the reviewed code from another."""
    texts = {file.path: repr(file) if file.text is None else file.text for file in target.files}
    return digest(part for pair in texts.items() for part in pair)[:16]
