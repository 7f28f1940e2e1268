"""What quotes may be looked up in, beside the target."""

from second_opinion.target.tree import Tree


class Readable:
    """A quote's lines go on to other seats, so only files that seats were granted count: none without `shared`."""

    def __init__(self, shared: Tree | None) -> None:
        self._tree = shared

    def read(self, path: str) -> str | None:
        return self._tree.read(path) if self._tree else None

    def paths(self) -> list[str]:
        return list(self._tree.paths()) if self._tree else []
