"""Merge findings that describe one defect, and rank them by agreement."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

from msgspec.structs import astuple

from second_opinion.findings.likeness import Comparable, likeness
from second_opinion.model.finding import SEVERITIES, Finding, Merged

_ALL_PAIRS = 150  # up to this many distinct findings, each is compared with every other
# Past that, with this many that follow it by place and under each of its rarest terms.
_NEIGHBOURS = 6
_RARE_TERMS = 3
# How many members speak for a group; only a panel of more families has larger groups.
_WITNESSES = 4


class _Raised(NamedTuple):
    key: str
    position: int  # in its own review
    finding: Finding
    claim: Comparable


def merge(findings: Mapping[str, Sequence[Finding]]) -> list[Merged]:
    """One entry for each defect, those that most keys raised first. Each key counts as a family.

    Titles are enough. Place and detail are used where they are given. In doubt, findings stay apart.
    """
    copies: dict[tuple[str, int, str, str, str], list[_Raised]] = {}
    for key, review in findings.items():
        for position, f in enumerate(review):
            same = copies.setdefault((f.file, f.line, f.title, f.quote, f.detail), [])
            same.append(_Raised(key, position, f, same[0].claim if same else Comparable(f)))
    # Sorted by content, so that neither the names nor the order of the keys can break a tie.
    raised = [copies[content] for content in sorted(copies)]
    groups = [
        sorted((one for index in group for one in raised[index]), key=_lead_order)
        for group in _groups(raised)
    ]
    return [
        Merged(lead=group[0].finding, members=tuple((one.key, one.finding) for one in group))
        for group in sorted(groups, key=_rank)
    ]


def _groups(raised: Sequence[Sequence[_Raised]]) -> Iterable[list[int]]:
    """Joins the surest pairs first, and two groups only if their members are all alike, so no chain forms."""
    claims = [copies[0].claim for copies in raised]
    keys = [{one.key for one in copies} for copies in raised]

    def score(a: int, b: int) -> float:
        return likeness(claims[a], claims[b], one_reviewer=not keys[a].isdisjoint(keys[b]))

    group_of = [[index] for index in range(len(claims))]
    for _, a, b in sorted((-value, a, b) for a, b in _pairs(claims) if (value := score(a, b))):
        large, small = sorted((group_of[a], group_of[b]), key=len, reverse=True)
        if large is not small and all(
            score(x, y) for x, y in product(large[:_WITNESSES], small[:_WITNESSES])
        ):
            large += small
            for index in small:
                group_of[index] = large
    return [group for index, group in enumerate(group_of) if group[0] == index]


def _pairs(claims: Sequence[Comparable]) -> Iterable[tuple[int, int]]:
    """The pairs worth comparing. `claims` are in order of place."""
    if len(claims) <= _ALL_PAIRS:
        return combinations(range(len(claims)), 2)
    holders: dict[str, list[int]] = {}
    for index, claim in enumerate(claims):
        for term in claim.title:
            holders.setdefault(term, []).append(index)
    lists: dict[str, list[int]] = {"": list(range(len(claims)))}
    for index, claim in enumerate(claims):
        shared = sorted(
            (len(holders[term]), term) for term in claim.title if len(holders[term]) > 1
        )
        for _, term in shared[:_RARE_TERMS]:
            lists.setdefault(term, []).append(index)
    return {
        (a, b)
        for row in lists.values()
        for at, a in enumerate(row, 1)
        for b in row[at : at + _NEIGHBOURS]
    }


def _lead_order(one: _Raised) -> tuple[object, ...]:
    """The gravest member leads, then the one that its reviewer put earliest, then the fullest."""
    return (
        SEVERITIES.index(one.finding.severity),
        one.position,
        -one.claim.fullness,
        astuple(one.finding),
    )


def _rank(group: Sequence[_Raised]) -> tuple[object, ...]:
    """By agreement, then severity, then promise: findings that come early, say much and speak of harm hold up best."""
    promise = math.fsum(
        one.claim.fullness + one.claim.urgency - math.log1p(one.position) for one in group
    ) / len(group)
    families = len({one.key for one in group})
    return -families, SEVERITIES.index(group[0].finding.severity), -promise, _lead_order(group[0])
