"""What quotes may be looked up in, beside the target."""

from second_opinion.context import rules
from second_opinion.context.tree import Tree
from second_opinion.model.target import Target


class Readable:
    """A quote's lines go on to other seats, so only files that seats were granted count: none without `shared`."""

    def __init__(self, shared: Tree | None, target: Target) -> None:
        self._tree = shared
        self._withheld = {entry.file for entry in target.omitted if entry.reason != rules.LOCK}

    def read(self, path: str) -> str | None:
        return self._tree.read(path) if self._tree and path not in self._withheld else None

    def paths(self) -> list[str]:
        return [path for path in self._tree.paths() if path not in self._withheld] if self._tree else []
