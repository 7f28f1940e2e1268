"""Shows a patch's hunks of a notebook as cell text. With no whole file to parse, lines keep the file's numbers."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from second_opinion.model.target import Hunk, HunkRow
from second_opinion.target.notebooks import storable

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_ONE_STRING = re.compile(rf"\s*({_STRING}),?\s*")
_OUTPUTS_OPEN = re.compile(r'\s*"outputs": \[\s*')
_GENERATED = re.compile(
    rf'\s*(?:"(?:image/[\w+.-]+|application/pdf)": {_STRING}'
    r'|"execution_count": \w+|"outputs": \[\]),?\s*'
)


def as_cells(hunks: Sequence[Hunk]) -> tuple[Hunk, ...]:
    """Drop the lines that are surely outputs, and take JSON's quoting off the lines of cells."""
    shown = []
    for hunk in hunks:
        for is_output, run in groupby(_marked(hunk), key=lambda each: each[0]):
            rows = [row for _, row in run]
            if not is_output and any(row.mark for row in rows):
                lines = tuple(f"{row.mark or ' '}{_unquoted(row.text)}" for row in rows)
                shown.append(Hunk(rows[0].old, rows[0].new, lines))
    return tuple(shown)


def _marked(hunk: Hunk) -> Iterator[tuple[bool, HunkRow]]:
    """Say of each row whether it is output. Brackets are counted, since indentation proves nothing."""
    depths = {"-": 0, "+": 0}
    for row in hunk.rows():
        inside = []
        for side in row.mark or "-+":
            depths[side], is_output = _step(depths[side], row.text)
            inside.append(is_output)
        yield all(inside) or bool(_GENERATED.fullmatch(row.text)), row


def _step(depth: int, line: str) -> tuple[int, bool]:
    """Return how deep in outputs a line ends, and whether it holds nothing else."""
    if not depth:
        return (1, True) if _OUTPUTS_OPEN.fullmatch(line) else (0, False)
    for token in re.finditer(rf"{_STRING}|[\[\]]", line):
        depth += {"[": 1, "]": -1}.get(token[0], 0)
        if not depth:
            return 0, not line[token.end() :].strip(", \t")
    return depth, True


def _unquoted(line: str) -> str:
    if not (found := _ONE_STRING.fullmatch(line)):
        return line
    try:
        text = json.loads(found[1]).removesuffix("\n").removesuffix("\r")
    except ValueError:
        return line
    return line if "\n" in text else storable(text)
