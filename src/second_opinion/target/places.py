"""Finds a finding's place in the file itself, where seats were shown something else: a notebook's cells."""

from collections.abc import Sequence

from msgspec.structs import replace

from second_opinion.model.reported import Reported
from second_opinion.model.target import Target
from second_opinion.target.notebooks import is_notebook
from second_opinion.target.tree import Tree


def placed_in_file(finding: Reported, target: Target, tree: Tree) -> Reported:
    """Set `file_line` and `file_end_line`, if the finding's own lines count cells."""
    if not is_notebook(finding.file):
        return finding
    if not (lines := _file_lines(finding, target, tree)):
        return replace(finding, file_line=0, file_end_line=0)
    first, last = (
        lines[min(max(number, 1), len(lines)) - 1]
        for number in (finding.line, max(finding.line, finding.end_line))
    )
    return replace(finding, file_line=first, file_end_line=max(first, last))


def _file_lines(finding: Reported, target: Target, tree: Tree) -> Sequence[int]:
    for file in target.files:
        if file.path == finding.file:
            return file.old_file_lines if finding.side == "old" else file.file_lines
    return tree.file_lines(finding.file)
