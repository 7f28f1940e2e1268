"""Marks and resolves the threads of findings that are closed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from second_opinion.github.conversation import Post
from second_opinion.github.gh import Api, ForgeError
from second_opinion.github.model import Pull

_THREADS = """query($pull: ID!, $after: String) { node(id: $pull) { ... on PullRequest {
  reviewThreads(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { id isResolved comments(first: 1) { nodes { id } } } } } } }"""
_RESOLVE = """mutation($thread: ID!) {
  resolveReviewThread(input: {threadId: $thread}) { thread { isResolved } } }"""


class _Node(Struct):
    id: str


class _Comments(Struct):
    nodes: list[_Node]


class _Thread(_Node, rename="camel"):
    is_resolved: bool
    comments: _Comments


class _PageInfo(Struct, rename="camel"):
    has_next_page: bool
    end_cursor: str | None


class _Page(Struct, rename="camel"):
    page_info: _PageInfo
    nodes: list[_Thread]


def close(api: Api, pull: Pull, threads: Sequence[Post], bodies: Mapping[int, str]) -> list[str]:
    """Give comments their new `bodies`, by ID, and resolve their threads. Return what went wrong."""
    closing = [each for each in threads if each.id in bodies]
    try:
        for comment in closing:
            path = f"repos/{pull.repository}/pulls/comments/{comment.id}"
            api.call("PATCH", path, Post, {"body": bodies[comment.id]})
    except ForgeError as error:
        return [f"closed findings' threads were not marked: {error}"]
    if not closing:
        return []
    starts = {each.node_id for each in closing}
    try:
        for thread in _threads(api, pull):
            if not thread.is_resolved and any(each.id in starts for each in thread.comments.nodes):
                api.graphql(_RESOLVE, dict[str, Any], thread=thread.id)
    except ForgeError as error:
        return [
            f"closed findings' threads were marked, but not resolved: {error} "
            "A workflow needs `contents: write` for that."
        ]
    return []


def _threads(api: Api, pull: Pull) -> Iterator[_Thread]:
    after = None
    while True:
        answer = api.graphql(_THREADS, dict[str, dict[str, _Page]], pull=pull.node_id, after=after)
        page = answer["node"]["reviewThreads"]
        yield from page.nodes
        if not page.page_info.has_next_page:
            return
        after = page.page_info.end_cursor
