"""Tells which lines of a file's change a reader has not seen, by content and place and not by commit.

A `Seen` holds hashes of the lines that were read, and of their neighbours out to one that occurs
only once. Those are lined up with the file as it is now.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from second_opinion.model.memory import Seen
from second_opinion.model.target import Hunk, HunkRow, TargetFile
from second_opinion.target.changes import CONTEXT_LINES, hunks_between, matching_lines
from second_opinion.target.files import digest, split_lines

REST = -1  # among line indexes, it stands for what is no line of today's change

_HASH_BYTES = 8
_REACH = 30  # lines, in search of one that occurs only once
_COMMITTED = "*"
_READ = f"+-{_COMMITTED}"
_MASK = "[masked "
_START = "\n<"  # no real line holds a line break
_END = "\n>"
_NOT_KEPT = "[a line that was removed; its text is no longer on record]"
_MAY_HAVE_LOST = "lines that an earlier round reviewed may have been removed"


class Difference(NamedTuple):
    """How a file differs from what was seen of it. Lines are indexes into `FileLines.rows`."""

    seen: Seen | None
    pending: frozenset[int]  # what is left to read
    read: Mapping[int, str] = {}  # the marks of the lines that were read, and are still in place
    restored: frozenset[int] = frozenset()  # lines that were seen to be removed, and are back
    gone: Sequence[
        tuple[int, bytes]
    ] = ()  # lines that were read, each after the row that it followed


class FileLines:
    """Every known line of a file, with those that the change removes in their places."""

    def __init__(self, file: TargetFile, fallback_digest: str) -> None:
        """Take `fallback_digest` for what masks hide, if the file has no digest of that."""
        self.file = file
        self.header = ""
        if file.old_path or file.note or file.status == "deleted":
            self.header = digest([file.old_path, file.note, str(file.status == "deleted")])[:16]
        lines = [line for hunk in file.hunks for line in (str(hunk.new_start), *hunk.lines)]
        self.unmasked = ""
        if any(_MASK in line and line[0] != " " for line in lines):
            self.unmasked = (file.unmasked or fallback_digest)[:16]
        self.digest = digest([self.header, self.unmasked, file.text or "", *lines])[:32]

    @cached_property
    def rows(self) -> list[HunkRow]:
        return list(self._each_row())

    @cached_property
    def changed(self) -> frozenset[int]:
        # Not from `rows`, which would be kept: a change may yet be refused for its size.
        return frozenset(index for index, row in enumerate(self._each_row()) if row.mark)

    def _each_row(self) -> Iterator[HunkRow]:
        lines = split_lines(self.file.text or "")
        yield HunkRow("", 0, 0, _START)
        done = 0
        for hunk in self.file.hunks:
            yield from _unchanged(lines[done : max(hunk.new_start - 1, 0)], done + 1)
            for row in hunk.rows():
                yield row
                if row.mark != "-":
                    done = row.new
        yield from _unchanged(lines[done:], done + 1)
        yield HunkRow("", 0, 0, _END)

    @cached_property
    def base(self) -> str:
        return digest(row.text for row in self.rows if row.mark != "+")[:12]

    def compare(self, seen: Seen | None) -> Difference:
        """Work out what someone who has `seen` that version is still to read."""
        if seen and seen.digest == self.digest and not seen.partial:
            return Difference(seen, frozenset())
        if not seen or not seen.hashes:
            return Difference(seen, self.changed | {REST})
        old = [seen.hashes[at : at + _HASH_BYTES] for at in range(0, len(seen.hashes), _HASH_BYTES)]
        now = _hashes((row.text for row in self.rows), seen.digest)
        places = dict(matching_lines([each.hex() for each in old], [each.hex() for each in now]))
        moved = self._moved(seen.marks, places)
        read = {}
        restored = set()
        gone = []
        index = 0
        for at, mark in enumerate(seen.marks):
            index = places.get(at, index)
            row = self.rows[index]
            if mark not in _READ:
                continue
            if at not in places:
                if mark != "-":
                    gone.append((index, old[at]))
            elif at in moved or (seen.unmasked != self.unmasked and _MASK in row.text):
                if not row.mark:
                    restored.add(index)
            elif mark == "-" and not row.mark:
                restored.add(index)
            elif row.mark == mark or (row.mark, mark) == ("+", _COMMITTED):
                read[index] = row.mark
            elif not row.mark and mark == "+" and seen.base == self.base:
                gone.append((index, old[at]))  # this is its twin, which was always there
            elif not row.mark:
                read[index] = _COMMITTED
        pending = self.changed - read.keys()
        if gone or restored or (self.header != seen.header and (self.header or self.changed)):
            pending |= {REST}
        if not pending and seen.base == self.base and seen.digest != self.digest:
            # Among repeated lines, an edit can leave the hashes lined up.
            return self.compare(replace(seen, marks="", hashes=b""))
        return Difference(seen, pending, read, frozenset(restored), gone)

    def _moved(self, marks: str, places: Mapping[int, int]) -> set[int]:
        """Return the remembered lines that have kept their neighbours on neither side."""
        moved: set[int] = set()
        for was_read, group in groupby(range(len(marks)), lambda at: marks[at] in _READ):
            run = [at for at in group if at in places]
            if not was_read or not run:
                continue
            above = self._is_anchored(marks, places, run[0], -1)
            if not above and not self._is_anchored(marks, places, run[-1], 1):
                moved.update(run)
        return moved

    def _is_anchored(self, marks: str, places: Mapping[int, int], at: int, step: int) -> bool:
        """Say whether only changed lines have come between a line and its neighbours on one side."""
        index = places[at]
        while 0 <= (at := at + step) < len(marks):
            if at not in places:
                if marks[at] not in _READ:
                    return False
                continue
            if not all(self.rows[each].mark for each in range(index + step, places[at], step)):
                return False
            if marks[at] != " ":
                return True
            index = places[at]
        return False

    def remember(self, marks: Mapping[int, str]) -> Seen:
        """Record this version, of which the lines with `marks` have been read."""
        counts = Counter(row.text for row in self.rows)
        kept = {0: "=", len(self.rows) - 1: "="} | dict(marks)
        for index in marks:
            for step in (-1, 1):
                at = index + step
                while at not in kept:
                    ends = counts[self.rows[at].text] == 1 or abs(at - index) == _REACH
                    kept[at] = "=" if ends else " "
                    if not ends:
                        at += step
        order = sorted(kept)
        return Seen(
            digest=self.digest,
            marks="".join(kept[index] for index in order),
            hashes=b"".join(_hashes((self.rows[index].text for index in order), self.digest)),
            partial=not self.changed <= marks.keys(),
            base=self.base,
            header=self.header,
            unmasked=self.unmasked,
        )

    def marks(self, lines: Collection[int]) -> dict[int, str]:
        return {index: self.rows[index].mark for index in lines if index != REST}

    def show(
        self, difference: Difference, old_texts: Callable[[], Iterable[Iterable[str]]]
    ) -> TargetFile:
        """Return the file with only what is pending marked as changed, amid its context.

        `old_texts` yields the lines of earlier versions, in which removed lines are looked for.
        """
        file = self.file
        seen = difference.seen
        if not seen:
            return file
        if not seen.hashes:
            return replace(file, note="; ".join(filter(None, (file.note, _MAY_HAVE_LOST))))
        texts = _recover({hashed for _, hashed in difference.gone}, seen.digest, old_texts)
        gone: dict[int, list[str]] = {}
        for index, hashed in difference.gone:
            gone.setdefault(index, []).append(texts.get(hashed, _NOT_KEPT))
        rows = []
        number = 1
        for index, row in enumerate(self.rows):
            if row.mark == "-":
                if index in difference.pending:
                    rows.append(row)
            elif row.new:
                is_new = index in difference.pending or index in difference.restored
                rows.append(row._replace(mark="+" if is_new else ""))
                number = row.new + 1
            rows += [HunkRow("-", number, number, text) for text in gone.get(index, ())]
        status = "modified" if file.status in ("added", "document") else file.status
        hunks = (hunk for stretch in _stretches(rows) for hunk in _hunks(stretch))
        return replace(file, status=status, hunks=tuple(hunks))


def _unchanged(lines: Sequence[str], first: int) -> list[HunkRow]:
    return [HunkRow("", number, number, text) for number, text in enumerate(lines, first)]


def _hashes(texts: Iterable[str], key: str) -> list[bytes]:
    prefix = key.encode()
    return [
        hashlib.blake2b(
            prefix + text.encode(errors="surrogatepass"), digest_size=_HASH_BYTES
        ).digest()
        for text in texts
    ]


def _recover(
    wanted: set[bytes], key: str, old_texts: Callable[[], Iterable[Iterable[str]]]
) -> dict[bytes, str]:
    """Find the lines that have these hashes, reading no more versions than it takes."""
    found: dict[bytes, str] = {}
    for version in old_texts() if wanted else ():
        lines = list(version)
        found |= zip(_hashes(lines, key), lines, strict=True)
        if wanted <= found.keys():
            break
    return found


def _stretches(rows: Sequence[HunkRow]) -> Iterator[list[HunkRow]]:
    """Split rows where their numbers jump, as they do between the hunks of a patch."""
    stretch: list[HunkRow] = []
    expected = 0
    for row in rows:
        if stretch and row.new > expected:
            yield stretch
            stretch = []
        stretch.append(row)
        expected = row.new if row.mark == "-" else row.new + 1
    if stretch:
        yield stretch


def _hunks(rows: Sequence[HunkRow]) -> Iterator[Hunk]:
    """Cut out the marked rows with their context. Rows are compared by index, so that none cancels another."""
    old, new = (
        [(index, row.text) for index, row in enumerate(rows) if row.mark != other] for other in "+-"
    )
    keys = ("".join(f"{index}:{text}\n" for index, text in side) for side in (old, new))
    before, after = ("".join(f"{text}\n" for _, text in side) for side in (old, new))
    shift = max(rows[0].new - 1, 0)
    for hunk in hunks_between(next(keys), next(keys), (before, after), CONTEXT_LINES):
        yield replace(hunk, old_start=hunk.old_start + shift, new_start=hunk.new_start + shift)
