"""Posts one review on a pull request, and repeats nothing that an earlier one said."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from second_opinion.cancel import Cancel
from second_opinion.github.gh import Api, ForgeError
from second_opinion.github.model import Comment, Posted, Pull
from second_opinion.model.result import Verdict
from second_opinion.text.escaping import fenced_exactly

_MOST_COMMENTS = 50  # larger reviews time out on GitHub, and nobody reads them
_MOST_TRIALS = 20
_UNPROCESSABLE = 422
_SIDES = {"new": "RIGHT", "old": "LEFT"}
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
# A marker counts only at the very start of a body, where no model's text ever stands.
_MARKER = re.compile(r"<!-- so:(\w+) (\S+) -->")
_SUPERSEDED = "_A later review from Second Opinion replaces this summary._"


class _User(Struct):
    login: str


class _Post(Struct):
    """A review, or a comment in one."""

    id: int
    user: _User | None = None  # None once the account is deleted
    body: str | None = None
    state: str = ""
    commit_id: str | None = None
    html_url: str = ""

    def marked(self, kind: str) -> str:
        found = _MARKER.match(self.body or "")
        return found[2] if found and found[1] == kind else ""


class _Viewer(Struct):
    viewer: _User


class _Identity(Struct):
    data: _Viewer


class _File(Struct):
    filename: str
    patch: str = ""  # absent for a binary file, and for a diff that GitHub finds too large


class Reviews:
    def __init__(self, pull: Pull, cancel: Cancel) -> None:
        self._api = Api(pull.host, cancel)
        self._head = pull.head
        self._path = f"repos/{pull.repository}/pulls/{pull.number}"
        self._trials = 0
        # `GET /user` refuses a workflow's token.
        self._login = self._api.call(
            "POST", "graphql", _Identity, {"query": "{viewer{login}}"}
        ).data.viewer.login

    def post(
        self,
        verdict: Verdict,
        comments: Sequence[Comment],
        summary: Callable[[Collection[str]], str],
    ) -> Posted:
        """Post a review on the pull request.

        `summary` gets the IDs of the findings that stand beside the code, and must give the rest in full.
        """
        earlier = self._earlier_summaries()
        known = {each.marked("finding") for each in self._ours("comments")} if comments else set()
        standing = [each.id for each in comments if each.fingerprint in known]
        placed = self._placed([each for each in comments if each.fingerprint not in known])

        def body(inline: Collection[str]) -> str:
            return _marked("summary", verdict, summary([*standing, *inline]))

        def submit(inline: dict[str, dict[str, Any]]) -> Posted:
            last = earlier[-1] if earlier else None
            if (
                last
                and not inline
                and (last.commit_id, last.marked("summary")) == (self._head, verdict)
            ):
                self._rewrite(earlier.pop(), body(()))
                return Posted(url=last.html_url, comments=0, updated=True)
            review = self._create(body=body(inline), comments=[*inline.values()], event="COMMENT")
            return Posted(url=review.html_url, comments=len(inline), updated=False)

        try:
            posted = submit(placed)
        except ForgeError as error:
            if error.status != _UNPROCESSABLE or not placed:
                raise
            posted = submit({name: placed[name] for name in self._acceptable(placed, list(placed))})
        for review in earlier:
            # No judgement gives way to none.
            if verdict != "inconclusive" or review.marked("summary") == verdict:
                # The new review stands, and the next one tries this again.
                with suppress(ForgeError):
                    self._rewrite(review, _SUPERSEDED)
        return posted

    def _ours(self, kind: str) -> list[_Post]:
        """Pick out what we wrote ourselves.

        Anyone can write our marker in a comment, to keep a finding from being posted.
        """
        logins = (self._login, f"{self._login}[bot]")
        posts = self._api.pages(f"{self._path}/{kind}", _Post)
        return [each for each in posts if each.user and each.user.login in logins]

    def _earlier_summaries(self) -> list[_Post]:
        reviews = self._ours("reviews")
        for review in reviews:
            # Left by a run that was killed.
            if review.state == "PENDING" and review.marked("trial"):
                self._discard(review)
        return [review for review in reviews if review.marked("summary")]

    def _placed(self, comments: Sequence[Comment]) -> dict[str, dict[str, Any]]:
        """Return, by finding ID, each comment whose lines GitHub's own diff shows, cut to the hunk with them."""
        patches = (
            {f.filename: f.patch for f in self._api.pages(f"{self._path}/files", _File)}
            if comments
            else {}
        )
        placed: dict[str, dict[str, Any]] = {}
        for comment in comments:
            lines = _shown_lines(comment, patches.get(comment.path, ""))
            if lines and len(placed) < _MOST_COMMENTS:
                side = _SIDES[comment.side]
                start = {"start_line": lines[0], "start_side": side} if len(lines) > 1 else {}
                body = _marked("finding", comment.fingerprint, _body(comment, lines))
                placed[comment.id] = {
                    "path": comment.path,
                    "line": lines[-1],
                    "side": side,
                    **start,
                    "body": body,
                }
        return placed

    def _acceptable(self, placed: dict[str, dict[str, Any]], refused: list[str]) -> list[str]:
        """Find the comments that GitHub accepts, by trying halves as drafts, which nobody else can see.

        A 422 does not say which comment is at fault.
        """
        accepted: list[str] = []
        middle = len(refused) // 2
        for half in (refused[:middle], refused[middle:]) if middle else ():
            if self._trials == _MOST_TRIALS:
                break
            self._trials += 1
            try:
                draft = self._create(
                    body=_marked("trial", "draft", ""), comments=[placed[name] for name in half]
                )
            except ForgeError as error:
                if error.status != _UNPROCESSABLE:
                    raise
                accepted += self._acceptable(placed, half)
            else:
                self._discard(draft)
                accepted += half
        return accepted

    def _create(self, **fields: object) -> _Post:
        return self._api.call(
            "POST", f"{self._path}/reviews", _Post, {"commit_id": self._head, **fields}
        )

    def _rewrite(self, review: _Post, body: str) -> None:
        self._api.call("PUT", f"{self._path}/reviews/{review.id}", _Post, {"body": body})

    def _discard(self, draft: _Post) -> None:
        self._api.call("DELETE", f"{self._path}/reviews/{draft.id}", _Post)


def _marked(kind: str, value: str, text: str) -> str:
    return f"<!-- so:{kind} {value} -->\n\n{text}"


def _body(comment: Comment, lines: range) -> str:
    """Add the comment's suggestion, unless it was cut to fewer lines: GitHub would replace only those."""
    if comment.suggestion is None or lines != range(comment.line, comment.end_line + 1):
        return comment.body
    return f"{comment.body}\n\n{fenced_exactly(comment.suggestion, 'suggestion')}"


def _shown_lines(comment: Comment, patch: str) -> range:
    for old_start, old_size, new_start, new_size in _HUNK.findall(patch):
        start, size = (new_start, new_size) if comment.side == "new" else (old_start, old_size)
        if lines := range(
            max(comment.line, int(start)), min(comment.end_line + 1, int(start) + int(size or 1))
        ):
            return lines
    return range(0)
