"""Code as seats see it: `NUMBER|text`, with + or - before the number on a changed line."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from second_opinion.model.finding import Place
from second_opinion.model.target import Hunk, TargetFile
from second_opinion.prompts import Quoter

_EXCERPT_WIDTH = 500
_HEAD = 50  # lines
_GAP = "…"


class Row(NamedTuple):
    mark: str
    number: int
    text: str

    def __str__(self) -> str:
        return f"{self.mark}{self.number}|{self.text}"


class Spot(NamedTuple):
    file: str
    line: int
    end_line: int = 0
    side: str = "new"


def hunk_rows(file: TargetFile, hunk: Hunk) -> Iterator[Row]:
    """Yield a hunk's lines as seats see them."""
    all_new = file.status in ("added", "document")  # the status then says it once
    for row in hunk.rows():
        mark = "" if all_new and row.mark == "+" else row.mark
        yield Row(mark, row.number, row.text)


class Listing:
    """Cuts the code around a place out of the target, or out of any other file that `read` gives."""

    def __init__(self, files: Sequence[TargetFile], read: Callable[[str], str | None]) -> None:
        self._files = {file.path: file for file in files}
        self._read = read
        self._rows_by_path: dict[str, _FileRows] = {}

    def around(self, spot: Spot, reach: int) -> tuple[str, ...]:
        """Return the lines within `reach` of a spot."""
        file = self._rows_of(spot.file)
        return tuple(_clipped(file.rows[index]) for index in file.window(spot, reach))

    def line_near(self, path: str, line: int) -> Place | None:
        """Return the last line with text up to `line` of a target file, or else its first."""
        rows = self._rows_of(path).rows if path in self._files else []
        rows = [row for row in rows if row.mark != "-" and row.text.strip()]
        if not rows:
            return None
        row = next((row for row in reversed(rows) if row.number <= line), rows[0])
        return Place(file=path, line=row.number, end_line=row.number, quote=row.text)

    def excerpts(self, spots: Iterable[Spot], reach: int, quote: Quoter) -> Iterator[str]:
        """Quote the code around the spots, and the head of each file, where its imports are.

        There is one block for each file, with no line twice.
        """
        wanted: dict[str, set[int]] = {}
        for spot in spots:
            file = self._rows_of(spot.file)
            head = range(min(_HEAD, len(file.rows)))
            wanted.setdefault(spot.file, set(head)).update(file.window(spot, reach))
        for path, indexes in wanted.items():
            rows = self._rows_of(path).rows
            lines = []
            last = -1
            for index in sorted(indexes):
                if index > last + 1:
                    lines.append(_GAP)
                lines.append(_clipped(rows[index]))
                last = index
            if not lines:
                continue
            if last < len(rows) - 1:
                lines.append(_GAP)
            yield quote("excerpt", "\n".join(lines), path=path)

    def _rows_of(self, path: str) -> "_FileRows":
        if path not in self._rows_by_path:
            file = self._files.get(path) or TargetFile(
                path=path, status="modified", text=self._read(path)
            )
            self._rows_by_path[path] = _FileRows(list(_whole(file)))
        return self._rows_by_path[path]


class _FileRows:
    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self._sides = {
            side: [index for index, row in enumerate(rows) if (row.mark == "-") == (side == "old")]
            for side in ("new", "old")
        }

    def window(self, spot: Spot, reach: int) -> range:
        indexes = self._sides[spot.side] or range(len(self.rows))
        if not indexes:
            return range(0)
        nearest = bisect_left(indexes, spot.line, key=lambda index: self.rows[index].number)
        at = indexes[min(nearest, len(indexes) - 1)]
        length = min(max(spot.end_line - spot.line, 0), 2 * reach)
        return range(max(at - reach, 0), min(at + length + reach + 1, len(self.rows)))


def _whole(file: TargetFile) -> Iterator[Row]:
    lines = file.text.removesuffix("\n").split("\n") if file.text else []
    shown = 0
    for hunk in file.hunks:
        yield from (
            Row("", number, text)
            for number, text in enumerate(lines[shown : max(hunk.new_start - 1, 0)], shown + 1)
        )
        for row in hunk_rows(file, hunk):
            if row.mark != "-":
                shown = row.number
            yield row
    yield from (Row("", number, text) for number, text in enumerate(lines[shown:], shown + 1))


def _clipped(row: Row) -> str:
    if len(row.text) > _EXCERPT_WIDTH:
        row = row._replace(text=row.text[:_EXCERPT_WIDTH] + _GAP)
    return str(row)
