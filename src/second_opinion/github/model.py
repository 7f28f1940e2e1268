"""A pull request, and the review that is posted on it."""

from typing import Literal

from msgspec import Struct


class Pull(Struct, frozen=True, kw_only=True):
    host: str
    repository: str  # OWNER/NAME
    number: int
    title: str
    body: str
    head: str  # the commit under review
    merge_base: str
    clone_url: str


class Comment(Struct, frozen=True, kw_only=True):
    """One finding, as it would stand beside the code."""

    id: str
    fingerprint: str
    path: str
    side: Literal["new", "old"]
    line: int
    end_line: int
    body: str
    suggestion: str | None = None  # new text for all of those lines


class Posted(Struct, frozen=True, kw_only=True):
    url: str
    comments: int  # new ones, beside the code
    updated: bool  # the last review's summary was rewritten, as nothing else was new
