"""`so review --pr`, and posting its result."""

from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from second_opinion.cancel import Cancel
from second_opinion.errors import Interrupted, UsageError
from second_opinion.github import pulls
from second_opinion.github import summary as report
from second_opinion.github.literal import clip
from second_opinion.github.model import Posted, Pull
from second_opinion.github.reviews import Reviews
from second_opinion.masking import sanitize
from second_opinion.nesting import refuse_if_nested
from second_opinion.protocols.review.api import review
from second_opinion.protocols.review.result import ReviewResult
from second_opinion.target.note import refuse_target_as_note
from second_opinion.target.project import Project
from second_opinion.target.selection import named_kinds

_INTENT_LIMIT = 8 * 1024


class PullRequest:
    """A pull request of the repository that `so` runs in. First `review` it; then `post` can publish the result."""

    _pull: Pull

    def __init__(self, number: int | str) -> None:
        """Name the pull request by its number or its URL."""
        self.number, self._url = pulls.parse(str(number))

    def review(self, note: str = "", **options: Any) -> ReviewResult:
        """Review its own commits, whatever is checked out. `options` are those of `review`, without a target."""
        refuse_if_nested()
        _check(options)
        self._cancel = options.get("cancel") or Cancel()
        project = Project.find(Path(options.get("cwd") or "").absolute(), cancel=self._cancel)
        refuse_target_as_note(project, note)
        pull = self._pull = self._fetch(project)
        stated = clip(sanitize(f"{pull.title}\n\n{pull.body}").replace("\r\n", "\n"), _INTENT_LIMIT)
        options["range"] = f"{pull.merge_base}..{pull.head}"
        result = review(f"{note}\n\n{stated}", **options)
        return replace(
            result, target=f"pull request {pull.number} ({pull.merge_base[:7]} to {pull.head[:7]})"
        )

    def post(self, result: ReviewResult) -> Posted:
        """Post one review that only comments: it neither approves nor requests changes."""
        if result.cancelled:
            raise Interrupted("it was interrupted. Run it again.")
        reviews = Reviews(self._pull, self._cancel)
        return reviews.post(
            result.verdict, report.comments(result), partial(report.summary, result)
        )

    def _fetch(self, project: Project) -> Pull:
        git = project.git  # outside a repository, this says so before gh is asked
        pull = pulls.find(self.number, project.root, self._cancel, self._url)
        if missing := [commit for commit in (pull.merge_base, pull.head) if not git.commit(commit)]:
            pulls.fetch(pull, missing, project.root, self._cancel)
        return pull


def _check(options: dict[str, Any]) -> None:
    if kinds := named_kinds(options):
        raise UsageError(f"--pr and --{kinds[0]} cannot be used together. Choose one target.")
    if options.get("run"):
        raise UsageError(
            "--run would test what is checked out, not the pull request. Give its output with --evidence."
        )
