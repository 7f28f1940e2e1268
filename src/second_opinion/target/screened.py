"""A project without some of its files: those that would keep a reviewer from judging afresh."""

import os
from collections.abc import Iterable

from second_opinion.model.target import Target
from second_opinion.target.project import Project
from second_opinion.target.tree import Tree


class FilteredTree(Tree):
    """`hidden` files and folders, as the user named them, can be neither read nor quoted, unless they are targets."""

    def __init__(self, project: Project, target: Target, hidden: Iterable[str]) -> None:
        super().__init__(project, target.revision, target)
        self._targets = {file.path for file in target.files}
        forms = (form for given in hidden for form in self.forms(given))
        self._hidden = tuple("/" if form == "." else f"/{form.lower()}/" for form in forms)

    def forms(self, given: str) -> set[str]:
        """A path from the root, both as it was named and with links followed."""
        real = os.path.realpath(self.project.cwd / os.path.expanduser(given))
        return {self.project.relative(given), self.project.relative(real)}

    def hides(self, given: str) -> bool:
        return any(map(self._covers, self.forms(given)))

    def is_target(self, given: str) -> bool:
        return not self._targets.isdisjoint(self.forms(given))

    def admits(self, path: str) -> bool:
        return super().admits(path) and (path in self._targets or not self._covers(path))

    def _covers(self, path: str) -> bool:
        return f"/{path.lower()}/".startswith(self._hidden)
